version: 1
event: A sum is wrong.
baseline: old
candidate: new
planned: {tasks: 120}
rules:
  gap: {margin: 5%}
  critical_tasks: [t001]
  guardrails:
    cost: {worse: higher, margin: 20%, max: 2}
  segments: {by: language, margin: 15%}
  failure_bound: 50%
  judge: trusted
