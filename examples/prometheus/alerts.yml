# Alert rules for RoboArc hosts. Check an edit with `promtool test rules alerts_test.yml`.
groups:
  - name: roboarc
    rules:
      - alert: RobotMayBeMoving
        expr: roboarc_alarms > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.robot }} may still be moving. Go and look at it."

      - alert: RobotSilent
        expr: up{job="roboarc"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The host at {{ $labels.instance }} gives no metrics, so nothing is known of its robot."

      - alert: RobotStopped
        expr: roboarc_stop_latched == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.robot }} has had a stop-all for ten minutes. Nothing starts until it is resumed."

      - alert: PromptUnanswered
        expr: roboarc_prompts_open > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.robot }} has waited five minutes for an answer."

      - alert: RunsFailing
        expr: >-
          sum without (outcome)
          (increase(roboarc_runs_finished_total{outcome=~"failed|timed_out|unconfirmed"}[30m])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "Three or more runs have failed on {{ $labels.robot }} in half an hour."

      # Some senses never have a source, so this is only for one that was known in the last day.
      - alert: SenseLost
        expr: roboarc_sense_known == 0 and max_over_time(roboarc_sense_known[1d]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.robot }} no longer knows {{ $labels.sense }}."

      - alert: BatteryLow
        expr: roboarc_sense_value{sense="battery"} < 15
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The battery of {{ $labels.robot }} is at {{ $value }}%."

      - alert: TicksLate
        expr: histogram_quantile(0.99, rate(roboarc_tick_lateness_seconds_bucket[5m])) > 0.02
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The computer of {{ $labels.robot }} is too busy to move it smoothly."
