"""A file's bytes as a grey picture in which bone is bright."""
