workflow_schema_version: 3
id: delivery
name: Deliver a parcel, and always dock
inputs:
  recipient: {type: string, default: the front desk}
  drive_ms: {type: duration_ms, default: 2000, maximum: 60000}
workflow:
  id: errand
  type: ensure
  child:
    id: deliver
    type: sequence
    children:
      - id: set-off
        type: parallel_all
        children:
          - id: keep-trying
            type: retry
            attempts: 3
            delay_ms: 500
            child:
              id: in-time
              type: timeout
              timeout_ms: 10s
              child:
                id: drive
                do: demo.move
                args: {stop_ms: 300}
                bind: {duration_ms: inputs.drive_ms}
          - {id: call-ahead, do: demo.percent_action, args: {steps: 10, step_delay_ms: 100}}
      - id: open-door
        type: fallback
        children:
          - {id: ring, do: demo.fail, args: {message: nobody answered the bell}}
          - {id: knock, do: demo.staged_action, args: {stage_delay_ms: 200}}
      - id: announce
        do: demo.instant_success
        bind: {value: {template: "A parcel for {inputs.recipient}"}}
  cleanup: {id: dock, do: demo.move, args: {duration_ms: 800}}
  cleanup_timeout_ms: 3s
