workflow_schema_version: 3
id: delivery-round
name: Delivery round
description: Takes a parcel to each room, skips a room that it cannot reach, and drives home.
profile_id: tiago-sim
inputs:
  parcels:
    type: list
    items:
      type: object
      fields:
        room: {type: map_location}
        what: {type: string, default: your mail}
    default: [{room: lounge}, {room: kitchen, what: the coffee beans}]
outputs:
  reached: round.collected  # For each parcel its room, or null where it was skipped.
workflow:
  - id: round
    type: for_each
    in: inputs.parcels
    as: parcel
    collect: drive.target
    child:
      - {id: next-parcel, type: checkpoint}
      - type: fallback
        errors: [blocked, no_path]
        children:
          - id: deliver
            type: sequence
            children:
              - type: retry
                attempts: 3
                delay_ms: 2000
                errors: [blocked]
                child: {id: drive, do: navigation.goto_location, bind: {target: parcel.room}}
              - id: announce
                do: speech.say
                bind: {text: {template: "I have brought {parcel.what}."}}
          - id: skip
            do: speech.say
            bind: {text: {template: "Skipping {parcel.room}. {deliver.error.message}"}}
  - {id: delivered, type: checkpoint}
  - {id: go-home, do: navigation.goto_location, args: {target: home}}
