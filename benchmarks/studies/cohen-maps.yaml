# Heat maps against the radiologists' opacity masks on COVID-19 radiographs, all of them in test.
data: DATA/cohen
set:
  - +split.annotated_to_test=true
  - split.test=0.05
  - train.backbones=[{name:mobilenet_v2,members:4,dropout:0.2},{name:densenet121}]
  - train.size=176
  - train.fit.start_size=112
  - train.fit.epochs=7
  - train.stop_share=0.1
  - train.fit.learning_rate=0.0007
  - train.fit.keep=best
  - train.fit.budget=15000
  - train.fit.freeze=null
  - localize.boxes=[DATA/cohen/generalblockchain_segmentations/structure.csv]
  - +localize.labels=[ground glass opacities,consolidation]
  - +localize.only_target=true
