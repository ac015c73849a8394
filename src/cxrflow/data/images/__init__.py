"""Decoders for each file format, DICOM headers and mask files."""
