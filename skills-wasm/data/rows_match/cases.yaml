cases:
  - name: pairs rows by key, whatever their order
    arguments:
      source: &two {columns: [id, v], rows: [{id: 1, v: a}, {id: 2, v: b}], truncated: false}
      target: {<<: *two, rows: [{id: 2, v: b}, {id: 1, v: a}]}
      key: [id]
    expect:
      output:
        counts: {source_rows: 2, target_rows: 2, matched: 2, changed: 0, only_in_source: 0, only_in_target: 0, duplicate_keys: 0, not_compared: 0}
        columns_not_compared: []
        differences: []
  - name: gives both values of a change, and minds their case
    arguments: {source: *two, target: {<<: *two, rows: [{id: 1, v: a}, {id: 2, v: B}]}, key: [id]}
    expect: {output: {counts: {matched: 1, changed: 1}, differences: [{kind: changed, key: "2", column: v, source: b, target: B}]}}
  - name: lists rows on one side only, the source's first
    arguments: {source: *two, target: &shifted {<<: *two, rows: [{id: 0, v: z}, {id: 1, v: a}]}, key: [id]}
    expect:
      output:
        counts: {matched: 1, only_in_source: 1, only_in_target: 1}
        differences: [{kind: only in source, key: "2", column: null}, {kind: only in target, key: "0", column: null}]
  - name: a row with two changes counts once, and lists both in the source's order
    arguments:
      source: {columns: [工号, 姓名, 部门], rows: [{工号: 甲1, 姓名: 张三, 部门: 财务}], truncated: false}
      target: {columns: [部门, 姓名, 工号], rows: [{工号: 甲1, 姓名: 张叁, 部门: 销售}], truncated: false}
      key: [工号]
    expect: {output: {counts: {changed: 1}, differences: [{key: 甲1, column: 姓名, target: 张叁}, {key: 甲1, column: 部门, target: 销售}]}}
  - name: pairs by every column of the key
    arguments: {source: *two, target: {<<: *two, rows: [{id: 1, v: a}, {id: 2, v: a}]}, key: [v, id]}
    expect: {output: {counts: {matched: 1}, differences: [{kind: only in source, key: "b, 2"}, {kind: only in target, key: "a, 2"}]}}
  - name: parts of a key do not run together
    tier: edge
    arguments: {source: {<<: *two, rows: [{id: "a, b", v: c}]}, target: {<<: *two, rows: [{id: a, v: "b, c"}]}, key: [id, v]}
    expect: {output: {counts: &unpaired {matched: 0, changed: 0, only_in_source: 1, only_in_target: 1}}}
  - name: takes the key's name in any case, with spaces around it
    tier: edge
    arguments: {source: *two, target: *two, key: [" ID "]}
    expect: {output: {counts: {matched: 2}}}
  - name: pairs a number with the same number as a text
    arguments: {source: *two, target: {<<: *two, rows: [{id: "1", v: a}, {id: "2.00", v: b}]}, key: [id]}
    expect: {output: {counts: {matched: 2}, differences: []}}
  - name: a key with leading zeros is a code
    tier: edge
    arguments: {source: {<<: *two, rows: [{id: "007"}]}, target: {<<: *two, rows: [{id: 7}]}, key: [id]}
    expect: {output: {counts: *unpaired, differences: [{key: "007"}, {key: "7"}]}}
  - name: a null key pairs with null, and not with the word
    tier: edge
    arguments: {source: {<<: *two, rows: [{id: null, v: a}]}, target: {<<: *two, rows: [{id: "null", v: b}, {id: null, v: a}]}, key: [id]}
    expect: {output: {counts: {matched: 1, only_in_target: 1, duplicate_keys: 0}}}
  - name: the tolerance does not apply to keys
    tier: edge
    arguments: {source: {<<: *two, rows: [{id: 1}]}, target: {<<: *two, rows: [{id: 2}]}, key: [id], tolerance: 5}
    expect: {output: {counts: *unpaired}}
  - name: counts the rows of a repeated key, and does not compare them
    arguments: {source: *two, target: {<<: *two, rows: [{id: 1, v: a}, {id: 2, v: b}, {id: 2, v: c}]}, key: [id]}
    expect: {output: {counts: {matched: 1, changed: 0, duplicate_keys: 1}, differences: [{kind: rows with this key, key: "2", source: 1, target: 2}]}}
  - name: a key that is repeated and has no partner counts as repeated
    tier: edge
    arguments: {source: {<<: *two, rows: [{id: 1}, {id: 1}, {id: 1}]}, target: &none {<<: *two, rows: []}, key: [id]}
    expect: {output: {counts: {duplicate_keys: 1, only_in_source: 0}, differences: [{source: 3, target: 0}]}}
  - name: names the columns that one side lacks, and ignores their values
    arguments: {source: *two, target: {columns: [id, 备注], rows: [{id: 1, 备注: 加急}, {id: 2, 备注: 无}], truncated: false}, key: [id]}
    expect: {output: {counts: {matched: 2}, columns_not_compared: [v, 备注], differences: []}}
  - name: numbers may differ by exactly the tolerance, either way
    arguments:
      source: &ones {<<: *two, rows: [{id: 1, v: 1}, {id: 2, v: 1}]}
      target: {<<: *two, rows: [{id: 1, v: 1.01}, {id: 2, v: 0.99}]}
      key: [id]
      tolerance: 0.01
    expect: {output: {counts: {matched: 2, changed: 0}}}
  - name: a hair past the tolerance is a change
    tier: edge
    arguments: {source: *ones, target: {<<: *two, rows: [{id: 1, v: "1.01000000000000000001"}, {id: 2, v: -1}]}, key: [id], tolerance: 0.01}
    expect: {output: {differences: [{key: "1", target: "1.01000000000000000001"}, {key: "2", target: -1}]}}
  - name: by default numbers must be equal, however they are written
    arguments: {source: *ones, target: {<<: *two, rows: [{id: 1, v: "1.000"}, {id: 2, v: 1.000001}]}, key: [id]}
    expect: {output: {counts: {matched: 1}, differences: [{key: "2", source: 1, target: 1.000001}]}}
  - name: tells apart numbers that floating point would not
    tier: edge
    arguments: >-
      {"source": {"columns": ["id"], "rows": [{"id": 90071992547409930001}], "truncated": false},
      "target": {"columns": ["id"], "rows": [{"id": 90071992547409930002}], "truncated": false}, "key": ["id"]}
    expect: {output: {counts: *unpaired, differences: [{key: "90071992547409930001"}, {key: "90071992547409930002"}]}}
  - name: a code with a leading zero or an E is no number
    tier: edge
    arguments: {source: *ones, target: {<<: *two, rows: [{id: 1, v: "01"}, {id: 2, v: "1E0"}]}, key: [id]}
    expect: {output: {differences: [{target: "01"}, {target: "1E0"}]}}
  - name: null equals null, but neither 0 nor an empty text
    tier: edge
    arguments:
      source: {<<: *two, rows: [{id: 1, v: null}, {id: 2, v: null}, {id: 3, v: null}]}
      target: {<<: *two, rows: [{id: 1, v: null}, {id: 2, v: 0}, {id: 3, v: ""}]}
      key: [id]
      tolerance: 1
    expect: {output: {counts: {matched: 1}, differences: [{key: "2", source: null, target: 0}, {key: "3", source: null, target: ""}]}}
  - name: JSON values are equal whatever the order of their keys, but not of their items
    tier: edge
    arguments:
      source: {<<: *two, rows: [{id: 1, v: {a: 1, b: 2}}, {id: 2, v: [1, 2]}]}
      target: {<<: *two, rows: [{id: 1, v: {b: 2, a: 1}}, {id: 2, v: [2, 1]}]}
      key: [id]
    expect: {output: {counts: {matched: 1}, differences: [{key: "2", source: [1, 2], target: [2, 1]}]}}
  - name: two empty tables have no differences
    tier: edge
    arguments: {source: *none, target: *none, key: [id]}
    expect: {output: {counts: {source_rows: 0, target_rows: 0, matched: 0}, differences: []}}
  - name: in a sample, a row is not missing from a target that was cut short
    arguments: {source: *two, target: &cut {<<: *shifted, truncated: true}, key: [id], sample: true}
    expect: {output: {counts: {matched: 1, not_compared: 1, only_in_source: 0}, differences: [{kind: only in target, key: "0"}]}}
  - name: in a sample, a row is not missing from a source that was cut short
    arguments: {source: *cut, target: *two, key: [id], sample: true}
    expect: {output: {counts: {matched: 1, not_compared: 1, only_in_target: 0}, differences: [{kind: only in source, key: "0"}]}}
  - name: refuses a table that was cut short, unless it is a sample
    arguments: {source: *two, target: *cut, key: [id]}
    expect: {problem: TOO_MANY_ROWS, message: The target has more than 2 rows}
  - name: lists the columns when the key is not one of them
    arguments: {source: *two, target: *two, key: [编号]}
    expect: {problem: PARAM_INVALID, message: "The source has no column `编号`. Use some of its columns as the key: id, v."}
  - name: refuses an empty key
    arguments: {source: *two, target: *two, key: []}
    expect: {problem: PARAM_INVALID, message: key}
  - name: two texts are compared as texts, whatever the tolerance
    tier: edge
    arguments:
      source: {<<: *two, rows: [{id: 1, v: "3.10"}, {id: 2, v: "19.90"}, {id: 3, v: "a"}]}
      target: {<<: *two, rows: [{id: 1, v: "3.1"}, {id: 2, v: "20"}, {id: 3, v: "a "}]}
      key: [id]
      tolerance: 1
    expect: {output: {counts: {matched: 0, changed: 3}}}
  - name: keys that are texts on both sides pair as texts
    tier: edge
    arguments: {source: &sections {<<: *two, rows: [{id: "3.1", v: a}, {id: "3.10", v: b}]}, target: *sections, key: [id]}
    expect: {output: {counts: {matched: 2, duplicate_keys: 0}}}
  - name: a boolean equals its 1 or 0, and no tolerance makes it the other
    tier: edge
    arguments:
      source: {<<: *two, rows: [{id: 1, v: true}, {id: 2, v: false}, {id: 3, v: true}, {id: 4, v: false}]}
      target: {<<: *two, rows: [{id: 1, v: 1}, {id: 2, v: "0"}, {id: 3, v: false}, {id: 4, v: 1}]}
      key: [id]
      tolerance: 5
    expect: {output: {differences: [{key: "3", source: true, target: false}, {key: "4"}]}}
  - name: a column of nothing but 0 and 1 is a flag too, and the columns that the tolerance let pass are named
    tier: edge
    arguments:
      source: {columns: [id, cents, paid], rows: [{id: 1, cents: 250, paid: 0}], truncated: false}
      target: {columns: [id, cents, paid], rows: [{id: 1, cents: 251, paid: 1}], truncated: false}
      key: [id]
      tolerance: 1
    expect: {output: {columns_within_tolerance: [cents], differences: [{column: paid}]}}
