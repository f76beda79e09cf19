name: n2d3
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - --editable .[dev]
