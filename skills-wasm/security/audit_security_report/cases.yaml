# Every key and password here is made up, and has only the shape of a real one.
given:
  files:
    files/README.md: Keep your password safe.
    files/api/.env: "PORT=80\nDB_PASSWORD=made-up-1\n"
    files/api/deploy/ci.sh: "export GH=ghp_FAKE00FAKE00FAKE00FAKE00FAKE00FAKE00\n"
    files/web/index.html: <p>Hello</p>
    files/web/logo.png: "PNG\0"
    files/web/node_modules/pkg/key.js: &aws AKIAFAKEFAKEFAKEFAKE
    files/服务/配置.txt: "# 测试环境\n数据库密码：made-up-2"
cases:
  - name: audits everything when no path is given
    arguments: {}
    expect:
      output: {files: 5, skipped: 2, count: 3}
      summary: "Files scanned: 5. Skipped: 2. 3 findings: 1 critical, 2 medium."
  - name: audits one folder, naming each finding's file and line from the top
    arguments: &api {path: api}
    expect: {output: {files: 2, findings: [{rule: password, location: "api/.env:2", column: 13}, {rule: github_token, location: "api/deploy/ci.sh:1"}]}}
  - name: writes the whole report, worst first, with the advice once
    arguments: *api
    expect:
      output:
        markdown: |
          # Security audit: api

          ## Summary

          Files scanned: 2. Skipped: 0.

          2 findings: 1 critical, 1 medium.

          ## Findings

          | No. | Severity | Finding | Location | Detail |
          | --- | --- | --- | --- | --- |
          | 1 | critical | GitHub token | api/deploy/ci.sh:1 | ghp\_… (40 characters) |
          | 2 | medium | Password in an assignment | api/.env:2 | … (9 characters) |

          ## Next steps

          1. Revoke or change it, and load the new one from a secret store. (1, 2)
  - name: repeats no secret anywhere in its output
    arguments: {path: .}
    expect: {output: {count: 3}, that: ["'made-up' not in output | tojson", "'FAKE' not in output | tojson"]}
  - name: leaves the files as they were
    arguments: *api
    expect: {that: 'files["files/api/.env"] == "PORT=80\nDB_PASSWORD=made-up-1\n"'}
  - name: reports in Chinese on a folder with a Chinese name
    arguments: {path: 服务, language: zh}
    expect:
      output: {overview: 共 1 项：中 1 项。, findings: [{location: "服务/配置.txt:2", column: 7}]}
      that: 'output.markdown is startingwith("# 安全审计：服务\n\n## 摘要\n\n已扫描 1 个文件，跳过 0 个。")'
  - name: a Chinese folder name does not change the language
    arguments: {path: 服务}
    expect: {output: {overview: "1 finding: 1 medium."}, that: "'## Next steps' in output.markdown"}
  - name: a clean folder has no findings and no next steps
    arguments: {path: clean}
    given: {files: {files/clean/main.py: "token = read_token()"}}
    expect: {output: {count: 0, markdown: "# Security audit: clean\n\n## Summary\n\nFiles scanned: 1. Skipped: 0.\n\nNo findings.\n"}}
  - name: lists what it did not scan, and why
    arguments: {path: web}
    expect:
      output: {files: 1, skipped: 2, count: 0}
      that:
        - "'## Not scanned' in output.markdown"
        - "'| web/logo.png | it is not text,' in output.markdown"
        - "'| web/node_modules | such folders are read only when asked for by name |' in output.markdown"
  - name: says in Chinese that it found nothing and skipped some
    arguments: {path: web, language: zh}
    expect: {output: {overview: 未发现问题。}, that: ["'已扫描 1 个文件，跳过 2 个。' in output.markdown", "'## 未扫描' in output.markdown"]}
  - name: counts three severities
    arguments: *api
    given: {files: {files/api/aws.ini: *aws}}
    expect: {output: {overview: "3 findings: 1 critical, 1 high, 1 medium."}}
  - name: finds a private key in a hidden folder
    arguments: {path: home}
    given: {files: {files/home/.keys/deploy: "-----BEGIN PRIVATE KEY-----\nFAKEFAKEFAKEFAKEFAKEFAKE\n-----END PRIVATE KEY-----\n"}}
    expect: {output: {findings: [{rule: private_key, location: "home/.keys/deploy:1"}]}}
  - name: scans node_modules when it is named
    tier: edge
    arguments: {path: web/node_modules}
    expect: {output: {skipped: 0, findings: [{rule: aws_access_key, location: "web/node_modules/pkg/key.js:1"}]}}
  - name: audits a single file
    tier: edge
    arguments: {path: api/.env}
    expect: {output: {files: 1, findings: [{rule: password}]}}
  - name: takes a Windows path
    tier: edge
    arguments: {path: 'api\deploy'}
    expect: {output: {files: 1, findings: [{location: "api/deploy/ci.sh:1"}]}}
  - name: reports one key in each file that holds it
    tier: edge
    arguments: {path: twice}
    given: {files: {files/twice/a: *aws, files/twice/b: *aws}}
    expect: {output: {findings: [{location: "twice/a:1"}, {location: "twice/b:1"}]}}
  - name: joins no secret across two files
    tier: edge
    arguments: {path: halves}
    given: {files: {files/halves/a: AKIAFAKEFAKE, files/halves/b: FAKEFAKE}}
    expect: {output: {files: 2, count: 0}}
  - name: counts lines in a file saved on Windows
    tier: edge
    arguments: {path: win}
    given: {files: {files/win/app.ini: "\uFEFF[db]\r\n\r\ntoken = made-up-3\r\n"}}
    expect: {output: {findings: [{line: 3, column: 9, detail: … (9 characters)}]}}
  - name: a file's name adds no markup to the report
    tier: edge
    arguments: {path: odd}
    given: {files: {"files/odd/[id](x).js": *aws}}
    expect: {output: {findings: [{location: "odd/[id](x).js:1"}]}, that: '"| odd/\\[id\\](x).js:1 |" in output.markdown'}
  - name: an empty file counts as scanned
    tier: edge
    arguments: {path: blank}
    given: {files: {files/blank/.keep: ""}}
    expect: {output: {files: 1, skipped: 0, overview: No findings.}}
  - name: a folder named by a number is still a path
    tier: edge
    arguments: {path: "2026"}
    given: {files: {files/2026/keys: *aws}}
    expect: {output: {findings: [{location: "2026/keys:1"}]}, that: "'# Security audit: 2026' in output.markdown"}
  - name: names a folder that is not there
    arguments: {path: backend}
    expect: {problem: FILE_NOT_FOUND, message: backend}
  - name: does not call a folder clean when it could read nothing
    arguments: {path: images}
    given: {files: {files/images/a.png: "PNG\0"}}
    expect: {problem: INVALID_RESULT}
  - name: refuses a language that it does not write
    arguments: {language: fr}
    expect: {problem: PARAM_INVALID, message: language}
