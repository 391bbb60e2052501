# `skillet test` runs these, and so does the registry at each publish.
cases:
  - name: times a short text
    arguments: {text: Here is to the happy couple}
    expect: {output: {words: 6, minutes: 0.046}, tolerance: 0.001}
  - name: counts a run of spaces as one gap
    tier: edge
    arguments: {text: "one   two", words_per_minute: 100}
    expect: {output: {words: 2, minutes: 0.02}}
  - name: refuses an empty text
    arguments: {text: " "}
    expect: {problem: PARAM_INVALID, message: empty}
