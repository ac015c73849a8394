# Heat maps against the radiologists' opacity masks on COVID-19 radiographs, all of them in test.
data: DATA/cohen
set:
  - +split.annotated_to_test=true
  - split.test=0.05
  - train.backbones=[{name:mobilenet_v2,members:4,dropout:0.2},{name:densenet121}]
  - train.fit.epochs=7
  - localize.boxes=[DATA/cohen/generalblockchain_segmentations/structure.csv]
  - +localize.labels=[ground glass opacities,consolidation]
  - +localize.only_target=true
