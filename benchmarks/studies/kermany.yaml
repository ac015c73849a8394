data: DATA/kermany
