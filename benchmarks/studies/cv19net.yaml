# Zhang's recipe, shrunk for two cores: 64 px, 4 epochs, and the 1,698 NIH images at hand.
data: DATA/cohen
recipe: cv19net
set:
  - data.sources.nih.path=DATA/nih
  - train.size=64
  - train.fit.epochs=4
  - +train.baseline=true
