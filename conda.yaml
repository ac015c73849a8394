# cxrflow's own dependencies are in its pyproject.toml.
name: cxrflow
channels: [conda-forge]
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - .
