"""Tables as people save them: cells, dates, numbers and spellings."""
