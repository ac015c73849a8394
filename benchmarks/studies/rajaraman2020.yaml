# Rajaraman's recipe, shrunk for two cores. It crops with the U-Net of the `lungs` study.
data: DATA/cohen
recipe: rajaraman2020
set:
  - data.sources.nih.path=DATA/nih
  - data.sources.rsna.path=DATA/rsna_on_nih
  - data.sources.kermany.path=DATA/kermany
  - data.size=256
  - segment.source=null
  - +segment.model='models:/lungs-lung-unet/1?study=../lungs'
  - +split.keep=../lungs/out/split.csv
  - split.test=0.2
  # CheXpert is not at hand.
  - ~data.sources.chexpert
  - phases.0.sources=[rsna,nih]
  - phases.1.sources=[kermany,nih,rsna]
  - phases.2.sources=[covid,nih,rsna]
  - ~phases.0.cap
  - ~phases.1.cap
  - ~phases.2.cap
  # Images per phase, epochs and image sizes.
  - +phases.0.cap={rsna:{normal:50,abnormal:50},nih:{normal:150,abnormal:150}}
  - +phases.1.cap={kermany:{normal:80,bacterial:140,viral:140},nih:{normal:30},rsna:{normal:30}}
  - +phases.2.cap={covid:{covid-19:150},nih:{normal:100},rsna:{normal:50}}
  - train.fit.epochs=2
  - train.fit.batch=16
  - train.size=80
  - +train.backbones.0.size=32
  - +train.backbones.2.size=48
  - +train.backbones.3.size=48
  - tune.trials=0
  # These two backbones' ImageNet weights could not be downloaded.
  - +train.backbones.3.weights=random
  - +train.backbones.4.weights=random
