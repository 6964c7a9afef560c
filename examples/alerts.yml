# Prometheus alert rules for `gatord-py serve --http`. prometheus.yml, beside this file, loads them.
groups:
  - name: gatord-py
    rules:
      - alert: InferenceStopped
        expr: gatord_incidents_ongoing > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.program }} is {{ $labels.kind }}"

      # One that was over between two scrapes, and a death, show only in the count. The count can be new, and at 1.
      - alert: InferenceIncident
        expr: >-
          (
            increase(gatord_incidents_total[10m]) > 0
            or (gatord_incidents_total > 0 unless gatord_incidents_total offset 10m)
          )
          unless gatord_incidents_ongoing > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} had an incident in the last ten minutes: {{ $labels.kind }}"

      - alert: InferenceBudgetBroken
        expr: gatord_budget_broken == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} is breaking its budget for {{ $labels.statistic }}"

      - alert: InferenceBudgetsNotJudged
        expr: gatord_budgets_judged == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The budgets cannot be judged. The server's log says why

      - alert: GatordRecordingShort
        expr: gatord_capture_short == 1
        labels: {severity: warning}
        annotations:
          summary: Some data could not be recorded. The server's log says why

      - alert: GatordDown
        expr: up{job="gatord-py"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: gatord-py does not answer, so no incident would be noticed
