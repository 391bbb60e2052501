# `skillet test` runs these, and so does the registry at each publish.
cases:
  - name: converts an oven setting
    arguments: {degrees: 350, to: celsius}
    expect: {output: {degrees: 176.67}, tolerance: 0.01}
  - name: finds where the scales meet
    tier: edge
    arguments: {degrees: -40, to: fahrenheit}
    expect: {output: {degrees: -40}}
  - name: refuses what cannot be
    arguments: {degrees: -300, to: fahrenheit}
    expect: {problem: PARAM_INVALID, message: absolute zero}
