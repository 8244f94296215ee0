version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - nolintlint
    - unconvert
    - usetesting
  settings:
    errorlint:
      errorf: false # not every cause is meant to be part of an error's API
    forbidigo:
      forbid:
        - pattern: ^rand\.(N|(Int|Uint)\d*[Nn]?|(Norm|Exp)?Float\d+|Perm|Shuffle)$
          msg: a failure must repeat, so draw from a seeded generator
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Remove and printing
    rules:
      - path-except: _test\.go
        linters: [forbidigo]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
