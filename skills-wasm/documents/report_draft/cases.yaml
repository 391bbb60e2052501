cases:
  - name: writes summary, findings, sections and next steps, in that order
    arguments:
      title: Site review
      summary: We checked the shop.
      findings: [{title: Debug mode is on, severity: high, location: "app.py:3", detail: Shows traces, recommendation: Turn it off.}]
      sections: [{heading: Scope, body: One host., rows: [{host: shop.example.com, port: 443}]}]
    expect:
      summary: "Drafted “Site review”. 1 finding: 1 high."
      output:
        markdown: |
          # Site review

          ## Summary

          We checked the shop.

          1 finding: 1 high.

          ## Findings

          | No. | Severity | Finding | Location | Detail |
          | --- | --- | --- | --- | --- |
          | 1 | high | Debug mode is on | app.py:3 | Shows traces |

          ## Scope

          One host.

          | host | port |
          | --- | --- |
          | shop.example.com | 443 |

          ## Next steps

          1. Turn it off. (1)
  - name: a Chinese title gives Chinese headings
    arguments: {title: 巡检报告, findings: [{title: 磁盘将满, severity: medium, location: 主库, detail: 已用九成, recommendation: 扩容}]}
    expect:
      output:
        markdown: |
          # 巡检报告

          ## 摘要

          共 1 项：中 1 项。

          ## 发现的问题

          | 编号 | 级别 | 问题 | 位置 | 详情 |
          | --- | --- | --- | --- | --- |
          | 1 | 中 | 磁盘将满 | 主库 | 已用九成 |

          ## 后续措施

          1. 扩容 (1)
  - name: counts each severity, worst first
    arguments:
      title: T
      findings: &five [{title: A, severity: low}, {title: B, severity: info}, {title: C, severity: critical}, {title: D, severity: medium}, {title: E, severity: high}]
    expect: {output: {overview: "5 findings: 1 critical, 1 high, 1 medium, 1 low, 1 info."}}
  - name: writes Chinese under an English title when told to
    arguments: {title: T, language: zh, findings: *five}
    expect: {output: {overview: 共 5 项：严重 1 项，高 1 项，中 1 项，低 1 项，提示 1 项。}}
  - name: writes English under a Chinese title when told to
    arguments: {title: 周报, language: en}
    expect: {output: {markdown: "# 周报\n\n## Summary\n\nNo findings.\n"}}
  - name: findings of one severity keep their order
    arguments: {title: T, findings: [{title: Z, severity: low}, {title: M, severity: high}, {title: A, severity: low}]}
    expect:
      output: {overview: "3 findings: 1 high, 2 low."}
      that: '"| 1 | high | M |  |  |\n| 2 | low | Z |  |  |\n| 3 | low | A |  |  |" in output.markdown'
  - name: gives each recommendation once, with the numbers that the findings have after sorting
    arguments:
      title: T
      findings:
        - {title: A, severity: low, recommendation: Patch}
        - {title: B, severity: medium, recommendation: Back up}
        - {title: C, severity: high}
        - {title: D, severity: critical, recommendation: Patch}
    expect: {that: 'output.markdown is endingwith("## Next steps\n\n1. Patch (1, 4)\n2. Back up (3)\n")'}
  - name: a bare finding is info, and brings no next steps
    arguments: {title: T, findings: [{title: Old logo}]}
    expect: {that: 'output.markdown is endingwith("| 1 | info | Old logo |  |  |\n")'}
  - name: takes a finding of scan_secrets, and hides its rule
    arguments: {title: T, findings: [{rule: npm_token, title: npm token, severity: high, line: 7, column: 3, location: ".npmrc:7"}]}
    expect: {that: ["'| 1 | high | npm token | .npmrc:7 |  |' in output.markdown", "'npm_token' not in output.markdown"]}
  - name: a report of sections alone says nothing of findings
    arguments: {title: 周报, sections: [{heading: 本周, body: 完成测试。}, {heading: 下周, body: 发布。}]}
    expect: {output: {markdown: "# 周报\n\n## 本周\n\n完成测试。\n\n## 下周\n\n发布。\n"}}
  - name: a body keeps its lines and paragraphs
    arguments: {title: T, sections: [{heading: H, body: "\nOne\r\nTwo\n\n    Three\n"}]}
    expect: {output: {markdown: "# T\n\n## H\n\nOne\nTwo\n\nThree\n"}}
  - name: columns come in the order first met, with gaps left empty
    arguments: {title: T, sections: [{heading: H, rows: [{z: 1}, {a: 2, z: 3}, {a: 4}]}]}
    expect: {output: {markdown: "# T\n\n## H\n\n| z | a |\n| --- | --- |\n| 1 |  |\n| 3 | 2 |\n|  | 4 |\n"}}
  - name: one Chinese word in the title is enough
    tier: edge
    arguments: {title: Q1 复盘}
    expect: {output: {overview: 未发现问题。}}
  - name: a cell shows false and 0, a map as JSON, and null as nothing
    tier: edge
    arguments: {title: T, sections: [{heading: H, rows: [{a: false, b: 0, c: null, d: {k: 1}}]}]}
    expect: {that: '''| false | 0 |  | {"k":1} |'' in output.markdown'}
  - name: numbers keep every digit
    tier: edge
    arguments: '{"title": "T", "sections": [{"heading": "H", "rows": [{"id": 12345678901234567890123, "price": 19.90, "change": -5}]}]}'
    expect: {that: "'| 12345678901234567890123 | 19.90 | -5 |' in output.markdown"}
  - name: a bar or a line break does not break a table
    tier: edge
    arguments: {title: T, sections: [{heading: H, rows: [{"a|b": "x|y\nz"}]}]}
    expect: {output: {markdown: "# T\n\n## H\n\n| a\\|b |\n| --- |\n| x\\|y z |\n"}}
  - name: HTML and links stay text
    tier: edge
    arguments: {title: "<b>R&D</b> [x](https://example.com)", sections: &bare [{heading: H}]}
    expect: {output: {markdown: "# \\<b\\>R\\&D\\</b\\> \\[x\\](https://example.com)\n\n## H\n"}}
  - name: a body starts no heading, list or rule
    tier: edge
    arguments: {title: T, sections: [{heading: H, body: "# a\n- b\n1. c\n---"}]}
    expect: {output: {markdown: "# T\n\n## H\n\n\\# a\n\\- b\n1\\. c\n\\---\n"}}
  - name: escapes emphasis, but not a name's underscore or a decimal's point
    tier: edge
    arguments: {title: "1.5 user_id _a_ *b* `c`", sections: *bare}
    expect: {output: {markdown: "# 1.5 user_id \\_a\\_ \\*b\\* \\`c\\`\n\n## H\n"}}
  - name: a title stays on one line
    tier: edge
    arguments: {title: " Weekly\n\n  report ", sections: *bare}
    expect: {output: {markdown: "# Weekly report\n\n## H\n"}}
  - name: rows with no columns make no table
    tier: edge
    arguments: {title: T, sections: [{heading: H, body: None., rows: [{}]}]}
    expect: {output: {markdown: "# T\n\n## H\n\nNone.\n"}}
  - name: a blank summary leaves no empty heading
    tier: edge
    arguments: {title: T, summary: " ", sections: *bare}
    expect: {output: {markdown: "# T\n\n## H\n"}}
  - name: a blank recommendation is no step
    tier: edge
    arguments: {title: T, findings: [{title: A, recommendation: ""}, {title: B, recommendation: Patch}]}
    expect: {that: 'output.markdown is endingwith("## Next steps\n\n1. Patch (2)\n")'}
  - name: needs a title
    arguments: {summary: All is well.}
    expect: {problem: PARAM_MISSING, message: title}
  - name: refuses a severity that it cannot rank
    arguments: {title: T, findings: [{title: A, severity: urgent}]}
    expect: {problem: PARAM_INVALID, message: severity}
  - name: refuses a field that the report would lose
    arguments: {title: T, findings: [{title: A, owner: Dana}]}
    expect: {problem: PARAM_INVALID, message: owner}
