format: jb-book
root: index
parts:
  - caption: Start
    chapters:
      - file: installing
      - file: chapters/quickstart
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
      - file: chapters/segment
      - file: chapters/detect_faces
      - file: chapters/enhance
      - file: chapters/adapt
  - caption: Evidence
    chapters:
      - file: chapters/evaluate
      - file: chapters/ablations
      - file: chapters/compare
  - caption: Guides
    chapters:
      - file: jupyterlab
      - file: usage
      - file: your_model
      - file: darken
      - file: training
      - file: data
      - file: reproducing
      - file: extending
  - caption: Reference
    chapters:
      - file: generated/commands
      - file: generated/parameters
      - file: api
      - file: model_card
      - file: performance
      - file: darken_scores
      - file: limits
      - file: map
      - file: departures
      - file: notation
      - file: generated/bibliography
