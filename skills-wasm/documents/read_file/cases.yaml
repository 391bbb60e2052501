given:
  files:
    files/notes.txt: Buy milk.
    files/docs/b.md: "# Beta\n"
    files/docs/a.md: "# Alpha\n"
    files/docs/api/v1.md: GET /v1
    files/文档/周报 1.txt: 本周完成测试。
cases:
  - name: reads a file, and quotes it in the summary
    arguments: &notes {path: notes.txt}
    expect:
      output: {bytes: 9, files: [{path: notes.txt, text: Buy milk.}], skipped: []}
      summary: "notes.txt, 9 bytes. It says: Buy milk."
      that: output.files[0].warning is undefined
  - name: reads a Chinese name with a space, and counts bytes, not characters
    arguments: {path: 文档/周报 1.txt}
    expect: {output: {bytes: 21, files: [{path: 文档/周报 1.txt, text: 本周完成测试。}]}}
  - name: reads a folder and those inside it, by name
    arguments: {path: docs}
    expect:
      output: {bytes: 22, files: [{path: docs/a.md, text: "# Alpha\n"}, {path: docs/api/v1.md, text: GET /v1}, {path: docs/b.md, text: "# Beta\n"}]}
      summary: "3 found: docs/a.md, docs/api/v1.md, docs/b.md. 0 skipped."
  - name: a dot reads the whole volume
    arguments: {path: .}
    expect: {output: {bytes: 52}, that: output.files | length == 5}
  - name: takes the path at which the volume is mounted
    arguments: {path: /files/docs/api/v1.md}
    expect: {output: &v1 {files: [{path: docs/api/v1.md, text: GET /v1}]}}
  - name: a leading slash means the top of the volume
    arguments: {path: /docs/api/v1.md}
    expect: {output: *v1}
  - name: takes backslashes
    arguments: {path: 'docs\api\v1.md'}
    expect: {output: *v1}
  - name: reads hidden files
    arguments: {path: app}
    given: {files: {files/app/.env: PORT=80, files/app/.github/ci.yml: "on: push"}}
    expect: {output: {files: [{path: app/.env}, {path: app/.github/ci.yml}]}}
  - name: gives JSON as the text that it is
    arguments: {path: price.json}
    given: {files: {files/price.json: &json '{"price":  1.10}'}}
    expect: {output: {files: [{text: *json}]}}
  - name: lists generated folders as skipped
    arguments: {path: app}
    given: {files: {files/app/.git/HEAD: x, files/app/.venv/a.py: x, files/app/main.rs: x, files/app/node_modules/a.js: x, files/app/target/a.d: x}}
    expect:
      output:
        files: [{path: app/main.rs}]
        skipped: [{path: app/.git, why: such folders are read only when asked for by name}, {path: app/.venv}, {path: app/node_modules}, {path: app/target}]
      summary: "1 found: app/main.rs. 4 skipped."
  - name: reads a generated folder that is asked for by name
    tier: edge
    arguments: {path: target}
    given: {files: {files/target/build.log: ok}}
    expect: {output: {files: [{path: target/build.log, text: ok}], skipped: []}}
  - name: a file named target, and a folder that only ends so, are read
    tier: edge
    arguments: {path: app}
    given: {files: {files/app/retarget/a.txt: x, files/app/target: x}}
    expect: {output: {files: [{path: app/retarget/a.txt}, {path: app/target}], skipped: []}}
  - name: tidies spaces, dots and spare slashes in a path
    tier: edge
    arguments: {path: " ./docs//api/ "}
    expect: {output: *v1}
  - name: a folder whose name starts like the volume's is not cut
    tier: edge
    arguments: {path: /files2/a.txt}
    given: {files: {files/files2/a.txt: right, files/2/a.txt: wrong}}
    expect: {output: {files: [{path: files2/a.txt, text: right}]}}
  - name: drops a byte order mark and the CR of CRLF, but counts them
    tier: edge
    arguments: *notes
    given: {files: {files/notes.txt: "\uFEFF一\r\n二\r\n"}}
    expect: {output: {bytes: 13, files: [{text: "一\n二\n"}]}}
  - name: an empty file is read, not skipped
    tier: edge
    arguments: *notes
    given: {files: {files/notes.txt: ""}}
    expect: {output: {bytes: 0, files: [{path: notes.txt, text: ""}], skipped: []}}
  - name: a file of exactly max_bytes fits
    tier: edge
    arguments: {path: notes.txt, max_bytes: 9}
    expect: {output: {bytes: 9, files: [{text: Buy milk.}]}}
  - name: skips the file that would go over max_bytes, and reads a smaller one after it
    tier: edge
    arguments: {path: docs, max_bytes: 7}
    expect:
      output: {bytes: 7, files: [{path: docs/api/v1.md}], skipped: [{path: docs/a.md, why: "its 8 bytes would go over max_bytes, 7"}, {path: docs/b.md}]}
  - name: a binary file is skipped, and uses none of max_bytes
    tier: edge
    arguments: {path: site, max_bytes: 5}
    given: {files: {files/site/a.png: "PNG\0", files/site/b.txt: hello}}
    expect: {output: {bytes: 5, files: [{text: hello}], skipped: [{path: site/a.png, why: "it is not text, or is in UTF-16 with no byte order mark"}]}}
  - name: a folder with no text in it is no failure
    tier: edge
    arguments: {path: site}
    given: {files: {files/site/a.png: "PNG\0"}}
    expect: {output: {bytes: 0, files: []}, summary: 0 found. 1 skipped.}
  - name: gives all of 21 files, and names 20 in the summary
    tier: edge
    arguments: {path: n}
    given:
      files: {files/n/a: x, files/n/b: x, files/n/c: x, files/n/d: x, files/n/e: x, files/n/f: x, files/n/g: x, files/n/h: x, files/n/i: x, files/n/j: x,
        files/n/k: x, files/n/l: x, files/n/m: x, files/n/n: x, files/n/o: x, files/n/p: x, files/n/q: x, files/n/r: x, files/n/s: x, files/n/t: x, files/n/u: x}
    expect: {output: {bytes: 21}, summary: "n/s, n/t. 0 skipped.", that: "output.files[20].path == 'n/u'"}
  - name: names a path that is not there
    arguments: {path: 文档/月报.txt}
    expect: {problem: FILE_NOT_FOUND, message: 文档/月报.txt}
  - name: refuses a lone file over max_bytes, and does not cut it
    arguments: {path: notes.txt, max_bytes: 8}
    expect: {problem: PARAM_INVALID, message: its 9 bytes would go over max_bytes}
  - name: refuses a lone binary file
    arguments: {path: a.png}
    given: {files: {files/a.png: "PNG\0"}}
    expect: {problem: PARAM_INVALID, message: it is not text}
