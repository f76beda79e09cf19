format: jb-book
root: index
parts:
  - caption: Night to day
    chapters:
      - file: chapters/physics
      - file: chapters/disentangle
      - file: chapters/degnce
      - file: chapters/train
      - file: chapters/translate
  - caption: Reference
    chapters:
      - file: usage
      - file: data
      - file: results
      - file: departures
