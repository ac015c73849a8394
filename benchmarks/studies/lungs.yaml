# The U-Net of pipelines/rajaraman2020.yaml at its full size, on the V7 masks.
data: DATA/cohen
set:
  - segment.source=main
  - +segment.fit={learning_rate:0.002,batch:8,epochs:50}
  - +segment.fit.augment={turn:10,shift:20,zoom:0.2,flip:true,contrast:0.3}
  - train.backbones.0.members=1
  - train.fit.epochs=1
