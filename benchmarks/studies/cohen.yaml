data: DATA/cohen
