# Two controls and two scripted agents on the example tasks. No model is called:
# a scripted agent replays its messages from each task's fake_model.json.
agents:
  - name: oracle
  - name: nop
  - name: scripted
    model_name: careful
  - name: scripted
    model_name: hasty
datasets:
  - path: ../examples
n_attempts: 1
n_concurrent_trials: 4
