# Heat maps against RSNA's opacity boxes: the default recipe, plus one DenseNet-121.
data: DATA/rsna_on_nih
set:
  - split.test=0.25
  - split.validation=0.2
  - train.backbones=[{name:mobilenet_v2,members:4,dropout:0.2},{name:densenet121}]
  - train.fit.epochs=7
  - localize.boxes=[DATA/rsna_on_nih/stage_2_train_labels.csv]
