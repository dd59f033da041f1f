workflow_schema_version: 3
id: urgent
name: Fetch an urgent letter
description: Goes ahead of the post round, which makes way and goes on afterwards.
profile_id: tiago-sim
priority: 10
workflow:
  - {do: navigation.goto_location, args: {target: mailroom}}
  - {do: speech.say, args: {text: I have the urgent letter.}}
