# `skillet test` runs these, and so does the registry at each publish.
cases:
  - name: splits evenly
    arguments: {cents: 900, people: 3}
    expect: {output: {shares: [300, 300, 300]}}
  - name: loses no cent
    tier: edge
    arguments: {cents: 1000, people: 3}
    expect: {output: {shares: [334, 333, 333]}}
  - name: refuses what cannot be split
    arguments: {cents: 2, people: 3}
    expect: {problem: PARAM_INVALID, message: less than a cent}
