# Shows that each rule of alerts.yml is quiet for ten good minutes, and fires after them.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="roboarc", instance="ada:8000"}', values: 1x10 0x20}
      - {series: 'roboarc_alarms{robot="Ada"}', values: 0x10 1x20}
      - {series: 'roboarc_stop_latched{robot="Ada"}', values: 0x10 1x20}
      - {series: 'roboarc_prompts_open{robot="Ada"}', values: 0x7 1x23}
      - {series: 'roboarc_runs_finished_total{robot="Ada", outcome="succeeded"}', values: 0+5x31}
      - {series: 'roboarc_runs_finished_total{robot="Ada", outcome="failed"}', values: 0x5 1x5 3x20}
      - {series: 'roboarc_sense_known{robot="Ada", sense="door"}', values: 1x10 0x20}
      - {series: 'roboarc_sense_known{robot="Ada", sense="face"}', values: 0x31}
      - {series: 'roboarc_sense_value{robot="Ada", sense="battery"}', values: 80x10 12x20}
      - {series: 'roboarc_tick_lateness_seconds_bucket{robot="Ada", le="0.01"}', values: 0+3000x10 30000x20}
      - {series: 'roboarc_tick_lateness_seconds_bucket{robot="Ada", le="0.05"}', values: 0+3000x31}
      - {series: 'roboarc_tick_lateness_seconds_bucket{robot="Ada", le="+Inf"}', values: 0+3000x31}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RobotMayBeMoving"}', value: 1}
          - {labels: '{alertname="RobotSilent"}', value: 1}
          - {labels: '{alertname="RobotStopped"}', value: 1}
          - {labels: '{alertname="PromptUnanswered"}', value: 1}
          - {labels: '{alertname="RunsFailing"}', value: 1}
          - {labels: '{alertname="SenseLost"}', value: 1}
          - {labels: '{alertname="BatteryLow"}', value: 1}
          - {labels: '{alertname="TicksLate"}', value: 1}
    alert_rule_test:
      - alertname: SenseLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {robot: Ada, sense: door, severity: warning}
            exp_annotations: {summary: Ada no longer knows door.}
