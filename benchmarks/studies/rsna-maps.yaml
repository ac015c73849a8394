# Heat maps against RSNA's opacity boxes, with whole networks trained throughout.
data: DATA/rsna_on_nih
set:
  - split.test=0.25
  - split.validation=0.2
  - train.backbones=[{name:mobilenet_v2,members:4,dropout:0.2},{name:densenet121}]
  - train.size=176
  - train.fit.start_size=112
  - train.fit.epochs=7
  - train.stop_share=0.1
  - train.fit.learning_rate=0.0007
  - train.fit.keep=best
  - train.fit.budget=15000
  - train.fit.freeze=null
  - localize.boxes=[DATA/rsna_on_nih/stage_2_train_labels.csv]
