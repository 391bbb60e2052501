# `skillet test` runs these, and so does the registry at each publish.
cases:
  - name: joins the words
    arguments: {title: Hello World}
    expect: {output: {slug: hello-world}}
  - name: drops punctuation
    tier: edge
    arguments: {title: "  Ready? 3, 2, 1!"}
    expect: {output: {slug: ready-3-2-1}}
  - name: refuses a title with no words
    arguments: {title: "?!"}
    expect: {problem: PARAM_INVALID, message: no Latin letters}
