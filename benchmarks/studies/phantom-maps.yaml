# Heat maps of lung crops against the phantoms' drawn opacities.
data: PHANTOMS/manifest.csv
set:
  - ~phases.0.classes
  - +phases.0.classes={normal:[normal],opacity:[bacterial,viral]}
  - segment.source=main
  - +segment.size=64
  - +segment.fit={learning_rate:0.003,batch:8,epochs:1}
  - train.backbones=[{name:resnet18,cut:layer3,head:pool,members:2}]
  - train.size=208
  - train.fit.epochs=4
  - train.stop_share=0.1
  - train.fit.learning_rate=0.0007
  - train.fit.keep=best
  - train.fit.budget=15000
  - train.fit.freeze=null
  - localize.boxes=[PHANTOMS/boxes.csv]
  - train.fit.start_size=144
