# One pipeline for every recipe. A stage that params.yaml does not use writes an empty result.
#
# `stamp` runs every time. It hashes what DVC cannot watch (cxrflow's code, files outside the
# study, the MLflow store) into out/stamps, so that a change reruns only what it affects.
# `persist` keeps finished jobs, checkpoints and patients' sides between runs, and keeps DVC's run
# cache from answering for a stage that has to reach MLflow or the image store.
stages:
  stamp:
    cmd: cxrflow stage stamp
    always_changed: true
    outs:
      - out/stamps/data-code: {cache: false}
      - out/stamps/models-code: {cache: false}
      - out/stamps/training-code: {cache: false}
      - out/stamps/stats-code: {cache: false}
      - out/stamps/localization-code: {cache: false}
      - out/stamps/audit-code: {cache: false}
      - out/stamps/report-code: {cache: false}
      - out/stamps/tracking-code: {cache: false}
      - out/stamps/stages-code: {cache: false}
      - out/stamps/sources: {cache: false}
      - out/stamps/kept-split: {cache: false}
      - out/stamps/weights: {cache: false}
      - out/stamps/calls: {cache: false}
      - out/stamps/splits: {cache: false}
      - out/stamps/boxes: {cache: false}
      - out/stamps/test-boxes: {cache: false}
      - out/stamps/input-size: {cache: false}
      - out/stamps/sealed: {cache: false}
      - out/stamps/data: {cache: false}
      - out/stamps/cohort: {cache: false}
      - out/stamps/phases: {cache: false}
      - out/stamps/decision: {cache: false}
      - out/stamps/params: {cache: false}
      - out/stamps/mlflow: {cache: false}

  ingest:
    cmd: cxrflow stage ingest
    deps: [data, out/stamps/data, out/stamps/sources, out/stamps/data-code, out/stamps/stages-code]
    outs:
      - out/ingest: {persist: true}

  validate:
    cmd: cxrflow stage validate
    params: [validate]
    deps: [out/ingest, out/stamps/cohort, out/stamps/data-code, out/stamps/stages-code]
    outs: [out/validate]

  split:
    cmd: cxrflow stage split
    params: [split, validate, segment]
    deps:
      - out/validate
      - out/stamps/phases
      - out/stamps/kept-split
      - out/stamps/test-boxes
      - out/stamps/data-code
      - out/stamps/stages-code
    outs:
      - out/split.csv
      - out/excluded.csv
      - out/cohort
      - out/placed: {persist: true}

  segment:
    cmd: cxrflow stage segment
    params: [segment]
    deps:
      - out/cohort
      - out/stamps/sources
      - out/stamps/models-code
      - out/stamps/training-code
      - out/stamps/stages-code
    outs:
      - out/segment: {persist: true}

  crop:
    cmd: cxrflow stage crop
    params: [segment]
    deps:
      - out/cohort
      - out/segment
      - out/stamps/input-size
      - out/stamps/sealed
      - out/stamps/models-code
      - out/stamps/training-code
      - out/stamps/stages-code
    outs: [out/crop]

  tune:
    cmd: cxrflow stage tune
    params: [tune, train]
    deps:
      - out/stamps/phases
      - out/cohort
      - out/crop
      - out/stamps/weights
      - out/stamps/models-code
      - out/stamps/training-code
      - out/stamps/stages-code
    outs:
      - out/tune: {persist: true}
      - out/tuned.json

  train:
    cmd: cxrflow stage train
    params: [train]
    deps:
      - out/stamps/phases
      - out/cohort
      - out/crop
      - out/tuned.json
      - out/stamps/weights
      - out/stamps/models-code
      - out/stamps/training-code
      - out/stamps/stats-code
      - out/stamps/stages-code
    outs:
      - out/train: {persist: true}

  ensemble:
    cmd: cxrflow stage ensemble
    params: [ensemble]
    deps:
      - out/stamps/decision
      - out/cohort
      - out/crop
      - out/train
      - out/stamps/data-code
      - out/stamps/models-code
      - out/stamps/training-code
      - out/stamps/stats-code
      - out/stamps/stages-code
    outs: [out/ensemble]

  evaluate:
    cmd: cxrflow stage evaluate
    params: [evaluate]
    deps:
      - out/validate
      - out/cohort
      - out/crop
      - out/tuned.json
      - out/ensemble
      - out/stamps/calls
      - out/stamps/audit-code
      - out/stamps/stats-code
      - out/stamps/report-code
      - out/stamps/stages-code
    outs:
      - out/predictions.csv
      - out/evaluation
      - out/plots
    metrics: [out/metrics.json]

  localize:
    cmd: cxrflow stage localize
    params: [localize]
    deps:
      - out/validate
      - out/cohort
      - out/crop
      - out/train
      - out/ensemble
      - out/stamps/boxes
      - out/stamps/sealed
      - out/stamps/data-code
      - out/stamps/models-code
      - out/stamps/stats-code
      - out/stamps/localization-code
      - out/stamps/report-code
      - out/stamps/stages-code
    outs: [out/localization, out/maps, out/gallery]

  agreement:
    cmd: cxrflow stage agreement
    params: [localize]
    deps:
      - out/maps
      - out/stamps/stats-code
      - out/stamps/localization-code
      - out/stamps/report-code
      - out/stamps/stages-code
    outs: [out/agreement]

  audit:
    cmd: cxrflow stage audit
    params: [audit, evaluate]
    deps:
      - out/cohort
      - out/crop
      - out/train
      - out/ensemble
      - out/metrics.json
      - out/maps
      - out/stamps/splits
      - out/stamps/data-code
      - out/stamps/models-code
      - out/stamps/stats-code
      - out/stamps/localization-code
      - out/stamps/audit-code
      - out/stamps/stages-code
    outs: [out/audit]

  register:
    cmd: cxrflow stage register
    params: [name]
    deps:
      - out/cohort
      - out/segment
      - out/tune
      - out/train
      - out/ensemble
      - out/evaluation
      - out/metrics.json
      - out/maps
      - out/localization
      - out/agreement
      - out/audit
      - out/stamps/mlflow
      - out/stamps/report-code
      - out/stamps/tracking-code
      - out/stamps/stages-code
    outs:
      - out/registered.json: {persist: true}

  promote:
    cmd: cxrflow stage promote
    params: [gate]
    deps:
      - out/metrics.json
      - out/audit
      - out/registered.json
      - out/stamps/sealed
      - out/stamps/mlflow
      - out/stamps/audit-code
      - out/stamps/stages-code
    outs:
      - out/promotion.json: {persist: true}
      - out/judged: {persist: true}
      - out/versions: {persist: true}

  report:
    cmd: cxrflow stage report
    deps:
      - out/stamps/params
      - out/validate
      - out/cohort
      - out/crop
      - out/tuned.json
      - out/train
      - out/ensemble
      - out/evaluation
      - out/metrics.json
      - out/localization
      - out/gallery
      - out/agreement
      - out/judged
      - out/audit
      - out/registered.json
      - out/promotion.json
      - out/stamps/report-code
      - out/stamps/stages-code
    outs:
      - out/report.html: {persist: true}
      - out/manuscript: {persist: true}

plots:
  - out/plots/roc.csv: {x: false_positive_rate, y: sensitivity, template: scatter, title: ROC}
  - out/plots/reliability.csv: {x: predicted, y: observed, template: scatter, title: Reliability}
