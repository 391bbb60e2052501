cases:
  - name: ranks by the number of errors, not by their rate
    arguments:
      log: &shop |
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0800] "GET /search HTTP/1.1" 504 0 "-" "curl/8.5.0"
        192.0.2.2 - - [04/Mar/2026:09:00:02 +0800] "POST /pay HTTP/1.1" 502 157 "https://example.com/cart" "Mozilla/5.0"
        192.0.2.3 - - [04/Mar/2026:09:00:03 +0800] "GET /orders/17 HTTP/1.1" 500 31 "-" "Mozilla/5.0"
        192.0.2.2 - - [04/Mar/2026:09:00:04 +0800] "POST /pay HTTP/1.1" 500 31 "https://example.com/cart" "Mozilla/5.0"
        192.0.2.4 - - [04/Mar/2026:09:00:05 +0800] "GET /orders/18 HTTP/1.1" 200 812 "-" "Mozilla/5.0"
        192.0.2.2 - - [04/Mar/2026:09:00:06 +0800] "POST /pay HTTP/1.1" 502 157 "https://example.com/cart" "Mozilla/5.0"
        192.0.2.5 - - [04/Mar/2026:09:00:07 +0800] "GET /health HTTP/1.1" 200 2 "-" "probe/1.0"
        192.0.2.6 - - [04/Mar/2026:09:00:08 +0800] "GET /orders/19 HTTP/1.1" 503 0 "-" "Mozilla/5.0"
        192.0.2.2 - - [04/Mar/2026:09:00:09 +0800] "POST /pay HTTP/1.1" 201 64 "https://example.com/cart" "Mozilla/5.0"
    expect:
      output:
        endpoints:
          - {method: POST, path: /pay, errors: 3, requests: 4, error_rate: 0.75}
          - {method: GET, path: "/orders/:id", errors: 2, requests: 3, error_rate: 0.6667}
          - {method: GET, path: /search, errors: 1, requests: 1, error_rate: 1}
  - name: gives the totals, and names the worst endpoint in the summary
    arguments: {log: *shop}
    expect:
      output: {requests: 9, server_errors: 6, failing_endpoints: 3, skipped_lines: 0, first_skipped_line: null}
      summary: "6 of 9 requests failed with 5xx. Most: POST /pay, 3 of 4."
  - name: counts each 5xx status of an endpoint, and no other
    arguments: {log: *shop}
    expect: {that: "output.endpoints[0].statuses == {'500': 1, '502': 2}"}
  - name: top shortens the list but not the totals
    arguments: {log: *shop, top: 1}
    expect: {output: {server_errors: 6, failing_endpoints: 3, endpoints: [{path: /pay}]}}
  - name: keeps ids apart when asked
    arguments: {log: *shop, group_ids: false}
    expect: {output: {endpoints: [{path: /pay}, {path: /orders/17, requests: 1}, {path: /orders/19, requests: 1}, {path: /search}]}}
  - name: a top of 0 still lists the worst
    tier: edge
    arguments: {log: *shop, top: 0}
    expect: {output: {endpoints: [{path: /pay}]}}
  - name: lists ten endpoints by default
    tier: edge
    arguments:
      log: "\"GET /k\" 500\n\"GET /j\" 500\n\"GET /i\" 500\n\"GET /h\" 500\n\"GET /g\" 500\n\"GET /f\" 500\n\"GET /e\" 500\n\"GET /d\" 500\n\"GET /c\" 500\n\"GET /b\" 500\n\"GET /a\" 500"
    expect: {output: {failing_endpoints: 11}, that: "output.endpoints | map(attribute='path') | join == '/a/b/c/d/e/f/g/h/i/j'"}
  - name: of two with as many errors, the higher rate comes first
    arguments:
      log: |
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /a HTTP/1.1" 500 0
        192.0.2.1 - - [04/Mar/2026:09:00:02 +0000] "GET /a HTTP/1.1" 200 9
        192.0.2.1 - - [04/Mar/2026:09:00:03 +0000] "GET /z HTTP/1.1" 500 0
    expect: {output: {endpoints: [{path: /z, error_rate: 1}, {path: /a, error_rate: 0.5}]}}
  - name: two methods on one path are two endpoints
    arguments:
      log: |
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "PUT /cart HTTP/1.1" 500 0
        192.0.2.1 - - [04/Mar/2026:09:00:02 +0000] "DELETE /cart HTTP/2.0" 500 0
    expect: {output: {endpoints: [{method: DELETE, path: /cart, errors: 1}, {method: PUT, path: /cart, errors: 1}]}}
  - name: only 500 to 599 are server errors
    tier: edge
    arguments:
      log: |
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /a HTTP/1.1" 499 0
        192.0.2.1 - - [04/Mar/2026:09:00:02 +0000] "GET /a HTTP/1.1" 500 0
        192.0.2.1 - - [04/Mar/2026:09:00:03 +0000] "GET /a HTTP/1.1" 599 0
        192.0.2.1 - - [04/Mar/2026:09:00:04 +0000] "GET /a HTTP/1.1" 600 0
    expect: {output: {requests: 4, server_errors: 2}, that: "output.endpoints[0].statuses == {'500': 1, '599': 1}"}
  - name: a size or a path of 500 is no error
    tier: edge
    arguments: {log: '192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /500 HTTP/1.1" 200 500 "-" "probe 502"'}
    expect: {output: {requests: 1, server_errors: 0, failing_endpoints: 0, endpoints: []}, summary: 0 of 1 requests failed}
  - name: drops the query, and the host of a proxy's request
    arguments:
      log: |
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /login?next=https://example.com/home HTTP/1.1" 500 0
        192.0.2.1 - - [04/Mar/2026:09:00:02 +0000] "GET http://example.com:8080/login HTTP/1.1" 500 0
        192.0.2.1 - - [04/Mar/2026:09:00:03 +0000] "GET http://example.com HTTP/1.1" 500 0
    expect: {output: {endpoints: [{path: /login, errors: 2}, {path: /, errors: 1}]}}
  - name: groups UUIDs and long hex strings, at any depth
    arguments:
      log: |
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /users/3f2b8c1e-0a4d-4e6f-9b7a-5c1d2e3f4a5b/files/7 HTTP/1.1" 500 0
        192.0.2.1 - - [04/Mar/2026:09:00:02 +0000] "GET /users/42/files/00AB12CD34EF56AB HTTP/1.1" 500 0
    expect: {output: {endpoints: [{path: "/users/:id/files/:id", errors: 2}]}}
  - name: a version, a word of hex letters and a file name are no ids
    tier: edge
    arguments: {log: '192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /v2/feed/2026.xml HTTP/1.1" 500 0'}
    expect: {output: {endpoints: [{path: /v2/feed/2026.xml}]}}
  - name: reads a Chinese path and user
    arguments:
      log: |
        198.51.100.7 - 张三 [04/Mar/2026:09:00:01 +0800] "GET /订单/1001?备注=加急 HTTP/1.1" 502 0 "-" "示例浏览器/1.0"
        198.51.100.8 - 李四 [04/Mar/2026:09:00:02 +0800] "GET /订单/1002 HTTP/1.1" 200 88 "-" "示例浏览器/1.0"
    expect: {output: {endpoints: [{path: "/订单/:id", errors: 1, requests: 2}]}, summary: "Most: GET /订单/:id, 1 of 2."}
  - name: finds the request after a host, an IPv6 address and other quoted fields
    tier: edge
    arguments: {log: 'example.com:443 2001:db8::1 "203.0.113.9, 203.0.113.10" [04/Mar/2026:09:00:01 +0000] "PATCH /me HTTP/2.0" 503 0 rt=0.2'}
    expect: {output: {skipped_lines: 0, endpoints: [{method: PATCH, path: /me, statuses: {"503": 1}}]}}
  - name: a user agent that looks like a request is not counted
    tier: edge
    arguments: {log: '192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /a HTTP/1.1" 200 9 "-" "GET /b HTTP/1.1" 500'}
    expect: {output: {requests: 1, server_errors: 0}}
  - name: reads JSON with a request line, and a status as a number or a text
    arguments:
      log: |
        {"remote_addr": "203.0.113.5", "request": "POST /upload HTTP/1.1", "status": 507}
        {"remote_addr": "203.0.113.5", "request": "POST /upload HTTP/1.1", "status": "507"}
    expect: {output: {endpoints: [{method: POST, path: /upload, statuses: {"507": 2}}]}}
  - name: reads JSON with the method and path apart, under each usual name
    arguments:
      log: |
        {"request_method": "GET", "request_uri": "/商品/1?页=2", "status": 500}
        {"method": "GET", "uri": "/商品/2", "status": 500}
        {"method": "GET", "path": "/商品/3", "status": 500}
    expect: {output: {endpoints: [{path: "/商品/:id", errors: 3}]}}
  - name: unwraps Docker's lines, of text and of JSON
    arguments:
      log: |
        {"log": "192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] \"GET /a HTTP/1.1\" 502 0\n", "stream": "stdout"}
        {"log": "{\"request\": \"GET /a HTTP/1.1\", \"status\": 504}\n", "stream": "stdout"}
    expect: {output: {endpoints: [{path: /a, statuses: {"502": 1, "504": 1}}]}}
  - name: skips lines that it cannot read, and numbers them with the blank ones
    tier: edge
    arguments:
      log: |
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "GET /a HTTP/1.1" 500 0

        以下是今天上午的日志
        {"request": "GET /a HTTP/1.1", "sta
        192.0.2.1 - - [04/Mar/2026:09:00:02 +0000] "GET /a HT
    expect: {output: {requests: 1, skipped_lines: 3, first_skipped_line: 3}, summary: "Lines not read: 3, from line 3."}
  - name: takes a byte order mark, and either line ending as one break
    tier: edge
    arguments: {log: "\uFEFF{\"request\": \"GET /a\", \"status\": 500}\r\n\"GET /a\" 500\rthe end"}
    expect: {output: {server_errors: 2, skipped_lines: 1, first_skipped_line: 3}}
  - name: a blank log has no requests
    tier: edge
    arguments: {log: " \n\n"}
    expect: {output: {requests: 0, server_errors: 0, endpoints: [], skipped_lines: 0}}
  - name: refuses a path in place of the text
    arguments: {log: /var/log/nginx/access.log}
    expect: {problem: PARAM_INVALID, message: not a path}
  - name: refuses nginx's error log
    arguments:
      log: |
        2026/03/04 09:00:01 [error] 7#7: *1 upstream timed out, client: 192.0.2.1, request: "GET /a HTTP/1.1", host: "example.com"
        2026/03/04 09:00:02 [error] 7#7: *2 no live upstreams, client: 192.0.2.2, request: "GET /b HTTP/1.1", host: "example.com"
    expect: {problem: PARAM_INVALID, message: None of the 2 lines}
  - name: needs a log
    arguments: {top: 5}
    expect: {problem: PARAM_MISSING, message: log}
  - name: reads nested JSON, and the names that other servers and collectors use
    arguments:
      log: |
        {"msg": "handled request", "request": {"method": "PUT", "uri": "/a", "headers": {"Status": "200"}}, "status": 500}
        {"RequestMethod": "PUT", "RequestPath": "/a", "OriginStatus": 200, "DownstreamStatus": 501}
        {"method": "PUT", "path": "/a", "response_code": 502}
        {"http": {"request": {"method": "PUT"}, "response": {"status_code": 503}}, "url": {"original": "/a?b"}}
        {"httpRequest": {"requestMethod": "PUT", "requestUrl": "https://example.com/a", "status": 504}}
        {"status": "error", "req": {"method": "PUT", "url": "/a"}, "upstream": {"statusCode": 200}, "res": {"statusCode": 505}}
        web-1  | {"http.method": "PUT", "http.target": "/a", "http.status_code": 506}
    expect: {output: {skipped_lines: 0, endpoints: [{method: PUT, path: /a, errors: 7}]}}
  - name: reads the lines of proxies, load balancers and frameworks, by the status that the client got
    arguments:
      log: |
        [04/Mar/2026:09:00:01 +0000] - 200 500 - PUT https example.com "/a" [Client 192.0.2.1] [Length 0]
        [04/Mar/2026:09:00:01 +0000] 501 - PUT http example.com "/a" [Client 192.0.2.1] [Length 0]
        haproxy[7]: 192.0.2.1:4000 [04/Mar/2026:09:00:01.5] web app/one 0/0/1/-1/9 502 209 - - SH-- 1/1/0/0/0 0/0 "PUT /a HTTP/1.1"
        https 2026-03-04T09:00:01Z app/web/1 192.0.2.1:4000 - -1 -1 -1 503 - 340 366 "PUT https://example.com:443/a HTTP/1.1" "curl"
        [GIN] 2026/03/04 - 09:00:01 | 504 |  1.2ms |  192.0.2.1 | PUT      "/a"
        heroku[router]: at=error code=H12 method=PUT path="/a?b=c" host=example.com status=505 bytes=0
        PUT /a 506 3.1 ms - 20
        192.0.2.1 - - [04/Mar/2026:09:00:01 +0000] "PUT /a?q=\"x\" HTTP/1.1" "507" 0
    expect: {output: {skipped_lines: 0, endpoints: [{method: PUT, path: /a, errors: 8}]}}
  - name: reads the columns that a W3C log names
    arguments:
      log: |
        #Version: 1.0
        #Fields: date time cs-method cs-uri-stem s-port sc-status time-taken
        2026-03-04 09:00:01 GET /a 443 500 200
        2026-03-04 09:00:02 GET /a 443 200 500
    expect: {output: {skipped_lines: 0, endpoints: [{path: /a, errors: 1, requests: 2}]}}
  - name: reads a line in a terminal's colours
    tier: edge
    arguments: {log: "192.0.2.1 - - [04/Mar/2026 09:00:01] \"\e[35m\e[1mGET /a HTTP/1.1\e[0m\" 500 -"}
    expect: {output: {endpoints: [{path: /a}]}}
