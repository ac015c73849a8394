data: DATA/nih
