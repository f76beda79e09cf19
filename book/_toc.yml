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
  - caption: Working in the dark
    chapters:
      - file: chapters/signal_prior
      - file: chapters/classify
      - file: chapters/enhance
  - caption: Evidence
    chapters:
      - file: chapters/evaluate
      - file: chapters/ablations
  - caption: Reference
    chapters:
      - file: usage
      - file: data
      - file: model_card
      - file: performance
      - file: departures
