# For `promtool test rules`.
rule_files: [../../examples/alerts.yml]
tests:
  - name: a calm night
    interval: 1m
    input_series:
      - {series: 'gatord_incidents_total{program="camera",kind="died"}', values: 0x30}
      - {series: 'gatord_incidents_ongoing{program="camera",kind="died"}', values: 0x30}
      - {series: 'gatord_budget_broken{subject="network 1",statistic="p99"}', values: 0 0 1 0x27}
      - {series: gatord_budgets_judged, values: 1 0 0 1x27}
      - {series: gatord_capture_short, values: 0x30}
      - {series: 'up{job="gatord-py"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(count_over_time(ALERTS{alertstate="firing"}[30m]))', eval_time: 30m, exp_samples: []}

  - name: silent from the 15th minute to the 20th
    interval: 1m
    input_series:
      - {series: 'gatord_incidents_total{program="camera",kind="silent"}', values: 0x14 1x20}
      - {series: 'gatord_incidents_ongoing{program="camera",kind="silent"}', values: 0x14 1x4 0x15}
    alert_rule_test:
      - alertname: InferenceStopped
        eval_time: 16m
        exp_alerts:
          - exp_labels: {program: camera, kind: silent, severity: critical}
            exp_annotations: {summary: camera is silent}
      - {alertname: InferenceIncident, eval_time: 16m}
      - {alertname: InferenceStopped, eval_time: 21m}
      - alertname: InferenceIncident
        eval_time: 21m
        exp_alerts:
          - exp_labels: {program: camera, kind: silent, severity: warning}
            exp_annotations: {summary: "camera had an incident in the last ten minutes: silent"}
      - {alertname: InferenceIncident, eval_time: 30m}

  - name: it died before it was first scraped
    interval: 1m
    input_series:
      - {series: 'gatord_incidents_total{program="camera",kind="died"}', values: _x15 1x20}
    alert_rule_test:
      - alertname: InferenceIncident
        eval_time: 16m
        exp_alerts:
          - exp_labels: {program: camera, kind: died, severity: warning}
            exp_annotations: {summary: "camera had an incident in the last ten minutes: died"}
      - {alertname: InferenceIncident, eval_time: 30m}

  - name: budgets, and the server itself
    interval: 1m
    input_series:
      - {series: 'gatord_budget_broken{subject="network 1",statistic="p99"}', values: 1x20}
      - {series: gatord_budgets_judged, values: 0x20}
      - {series: gatord_capture_short, values: 1x20}
      - {series: 'up{job="gatord-py"}', values: 0x20}
    alert_rule_test:
      - alertname: InferenceBudgetBroken
        eval_time: 3m
        exp_alerts:
          - exp_labels: {subject: network 1, statistic: p99, severity: warning}
            exp_annotations: {summary: network 1 is breaking its budget for p99}
      - alertname: InferenceBudgetsNotJudged
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The budgets cannot be judged. The server's log says why}
      - alertname: GatordRecordingShort
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Some data could not be recorded. The server's log says why}
      - alertname: GatordDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: gatord-py, severity: critical}
            exp_annotations: {summary: "gatord-py does not answer, so no incident would be noticed"}
