# The publisher's test folder. Its patients' other radiographs are left out of training.
data: DATA/kermany
set:
  - +split.kind=column
  - +split.column=published_split
