# Every key and password here is made up, and has only the shape of a real one.
cases:
  - name: describes an AWS key id in full, showing four of its characters
    arguments: {text: "# deploy\nid = AKIAFAKEFAKEFAKEFAKE", path: deploy.ini}
    expect:
      output:
        count: 1
        findings:
          - {rule: aws_access_key, title: AWS access key id, severity: high, line: 2, column: 6, location: "deploy.ini:2", detail: AKIA… (20 characters),
             recommendation: "Revoke or change it, and load the new one from a secret store."}
      summary: "1 secret found: AWS access key id at deploy.ini:2."
  - name: an AWS secret key is critical, and is not also a generic secret
    arguments: {text: "aws_secret_access_key = fake0fake0fake0fake0fake0fake0fake0fake0"}
    expect: {output: {findings: [{rule: aws_secret_key, severity: critical, column: 25, location: line 1}]}}
  - name: knows the tokens of GitHub, GitLab and npm
    arguments: {text: "ghp_FAKE00FAKE00FAKE00FAKE00FAKE00FAKE00\nglpat-FAKE0FAKE0FAKE0FAKE0\nnpm_FAKE00FAKE00FAKE00FAKE00FAKE00FAKE00"}
    expect: {output: {findings: [{rule: github_token, line: 1}, {rule: gitlab_token, line: 2}, {rule: npm_token, line: 3}]}}
  - name: knows the keys of Alibaba and Tencent, with no space after the Chinese
    arguments: {text: 阿里云LTAIFAKEFAKEFAKE，腾讯云AKIDFAKEFAKEFAKEFAKEFAKEFAKEFAKEFAKE。}
    expect: {output: {findings: [{rule: alibaba_access_key, column: 4}, {rule: tencent_secret_id, column: 24}]}}
  - name: lists findings in the order of the text, not of the rules
    arguments: {text: "sk-proj-FAKE0FAKE0FAKE0FAKE0 sk_test_FAKEFAKEFAKEFAKE xoxb-FAKE-FAKE-FAKE AIzaFAKE0FAKE0FAKE0FAKE0FAKE0FAKE0FAKE0"}
    expect: {output: {findings: [{rule: model_api_key}, {rule: stripe_key}, {rule: slack_token}, {rule: google_api_key}]}}
  - name: a private key over several lines is one finding, and later lines keep their numbers
    arguments: {text: "-----BEGIN RSA PRIVATE KEY-----\nFAKEFAKEFAKEFAKEFAKEFAKE\n-----END RSA PRIVATE KEY-----\nDB_PASSWORD=made-up-1"}
    expect: {output: {findings: [{rule: private_key, severity: critical, line: 1}, {rule: password, line: 4}]}}
  - name: a JWT in a header is reported once, as a JWT
    arguments: {text: "Authorization: Bearer eyJFAKEFAKE.eyJFAKEFAKE.FAKEFAKE"}
    expect: {output: {findings: [{rule: jwt, severity: medium, column: 23}]}}
  - name: finds other credentials in an Authorization header
    arguments: {text: '{"Authorization": "Basic FAKE0FAKE0=="}'}
    expect: {output: {findings: [{rule: authorization_header, detail: … (12 characters)}]}}
  - name: points at the password in a URL, and not at the user
    arguments: {text: "postgres://app:made-up-1@db.example.com/shop"}
    expect: {output: {findings: [{rule: url_password, column: 16, detail: … (9 characters)}]}}
  - name: finds passwords given to mysql and curl
    arguments: {text: "mysql -u app -pmade-up-1 shop\ncurl -u app:made-up-22 https://example.com"}
    expect: {output: {findings: [{rule: command_password, column: 16}, {rule: command_password, column: 13}]}}
  - name: finds declarations in XML, PHP and a Dockerfile
    arguments: {text: "<password>made-up-1</password>\ndefine('DB_PASSWORD', 'made-up-2');\nENV API_TOKEN made-up-3"}
    expect: {output: {count: 3}, that: "output.findings | map(attribute='rule') | unique | list == ['declared_secret']"}
  - name: reads a password and a key given in Chinese
    arguments: {text: 数据库密码是made-up-1，接口密钥：made-up-22。}
    expect: {output: {findings: [{rule: password, column: 7, detail: … (9 characters)}, {rule: generic_secret, column: 22, detail: … (10 characters)}]}}
  - name: scans the text first and then each file, counting lines afresh
    arguments:
      text: "\n\nDB_PASSWORD=made-up-1"
      path: .env
      files: [{path: clean.txt, text: hello}, {path: 配置/app.ini, text: "token = made-up-2"}, {text: "\ntoken = made-up-3"}]
    expect: {output: {findings: [{location: ".env:3"}, {location: "配置/app.ini:1"}, {location: line 2}]}}
  - name: says so when prose only talks about passwords
    arguments: {text: Keep your password safe and rotate each token. 请定期更换密码。}
    expect: {output: &clean {count: 0, findings: []}, summary: No secrets found.}
  - name: passes over variables and placeholders
    tier: edge
    arguments: {text: "DB_PASSWORD=${DB_PASSWORD}\npassword: changeme\napi_key: your_key_123\nredis://app:$REDIS_PASS@cache.example.com"}
    expect: {output: *clean}
  - name: passes over code that fetches a secret
    tier: edge
    arguments: {text: "password = os.environ['DB']\ntoken = read_token()\napi_key = settings.api_key"}
    expect: {output: *clean}
  - name: a plain word is a password in a setting or in quotes, but not in code
    tier: edge
    arguments: {text: "DB_PASSWORD=madeupword\n    self.password = madeupword\npassword = 'madeupword'\n[client]\npassword = madeupword"}
    expect: {output: {findings: [{line: 1}, {line: 3}, {line: 5}]}}
  - name: passes over a public key, and key ids a character short or long
    tier: edge
    arguments: {text: "-----BEGIN PUBLIC KEY-----\nFAKEFAKEFAKEFAKEFAKEFAKE\n-----END PUBLIC KEY-----\nAKIAFAKEFAKEFAKEFAK AKIAFAKEFAKEFAKEFAKE0"}
    expect: {output: *clean}
  - name: finds a private key whose end is cut off
    tier: edge
    arguments: {text: "-----BEGIN PRIVATE KEY-----\nFAKEFAKEFAKEFAKEFAKEFAKE"}
    expect: {output: {findings: [{rule: private_key, detail: "----… (52 characters)"}]}}
  - name: shows nothing of a secret of 19 characters
    tier: edge
    arguments: {text: "token = made-up-01234567890"}
    expect: {output: {findings: [{detail: … (19 characters)}]}, that: "'made' not in output | tojson"}
  - name: a byte order mark and CRLF shift no position
    tier: edge
    arguments: {text: "\uFEFFtoken = made-up-1\r\n\r\ntoken = made-up-2\r\n"}
    expect: {output: {findings: [{line: 1, column: 9, detail: … (9 characters)}, {line: 3, column: 9}]}}
  - name: counts every repeat, and sums up the first five
    tier: edge
    arguments: {text: "token=fake-001\ntoken=fake-001\ntoken=fake-001\ntoken=fake-001\ntoken=fake-001\ntoken=fake-001"}
    expect: {output: {count: 6}, summary: "at line 5; and more."}
  - name: an empty text is clean
    tier: edge
    arguments: {text: ""}
    expect: {output: *clean}
  - name: needs a text, and does not open a path
    arguments: {path: .env}
    expect: {problem: PARAM_MISSING, message: text}
  - name: refuses a file with no text
    arguments: {text: "", files: [{path: .env}]}
    expect: {problem: PARAM_MISSING, message: "files[0]"}
  - name: refuses an argument that it does not know
    arguments: {text: hello, recursive: true}
    expect: {problem: PARAM_INVALID, message: recursive}
  - name: knows the tokens of other services, by the rules of gitleaks
    arguments:
      text: |
        SG.m4deUpT0kenF0rTests123.n0tRe4lJustTheSh4peOfAKey0123456789abcdefgh
        shpat_0123456789abcdef0123456789abcdef
        mailgun_key: key-9f8e7d6c5b4a39281706f5e4d3c2b1a0
        CREDENTIAL_B=q7Zk2Vw9Xr4Tb8Nc3Hy6
    expect:
      output:
        findings:
          - {rule: sendgrid_api_token, title: Sendgrid API token, severity: high}
          - {rule: shopify_access_token}
          - {rule: mailgun_private_api_token}
          - {rule: generic_api_key}
  - name: finds a value whose name stands beside it
    arguments:
      text: |
        - name: SMTP_PASSWORD
          value: "daffodil"
        {"name": "API_TOKEN", "value": "made-up-2"}
        <property name="jdbc.password" value="made-up-3"/>
        <name>fs.s3a.secret.key</name><value>made-up-4</value>
        - name: DB_PASSWORD
          valueFrom: {secretKeyRef: {name: db, key: password}}
    expect: {output: {findings: [{line: 2, column: 11}, {line: 3}, {line: 4}, {line: 5}]}}
  - name: a word is a password in YAML, in properties and in a connection string, but not in a type or a schema
    tier: edge
    arguments:
      text: |
        MYSQL_ROOT_PASSWORD: Daffodil
          password: daffodil # local
        spring.datasource.password=daffodil
        Server=db;Password=daffodil;Pooling=true
          password: string
          password: SecretStr
          password: required
          password: entered,
    expect: {output: {findings: [{line: 1}, {line: 2}, {line: 3}, {line: 4}]}}
  - name: finds secrets that were escaped or encoded, and points into the text as it is
    tier: edge
    arguments:
      text: |
        msg="{\"token\":\"made-up-01\"}"
        "{\\\"password\\\": \\\"made-up-2\\\"}"
        "keys:\nAKIAFAKEFAKEFAKEFAKE"
        next=%2Flogin%3Fpassword%3Dmade-up-4
        {&quot;password&quot;:&quot;made-up-5&quot;}
        "postgres:\/\/app:made-up-6@db"
    expect:
      output:
        findings: [{line: 1, column: 19, detail: … (10 characters)}, {line: 2}, {rule: aws_access_key, column: 9}, {line: 4, column: 28}, {line: 5}, {rule: url_password}]
  - name: finds passwords in files of logins
    arguments:
      text: |
        machine git.example.com
          login bot
          password daffodil
        db.example.com:5432:shop:app:daffodil
        {"auths": {"r.example.com": {"auth": "bWFkZTp1cC1sb2dpbi0x"}}}
    expect: {output: {findings: [{rule: stored_login, line: 3}, {rule: stored_login, line: 4}, {rule: stored_login, line: 5}]}}
  - name: finds passwords in SQL, in commands and in typed code
    arguments:
      text: |
        CREATE USER app IDENTIFIED BY 'made-up-1';
        ALTER ROLE app WITH PASSWORD 'made-up-2';
        requirepass made-up-3
        sshpass -p made-up-4 ssh host
        const PASSWORD: &str = "made-up-5";
        config['password'] = 'made-up-6'
        source.setPassword("made-up-7");
        password = “made-up-8”
    expect: {that: "output.findings | map(attribute='line') | list == [1, 2, 3, 4, 5, 6, 7, 8]"}
  - name: finds Azure's keys in a connection string
    arguments: {text: "Endpoint=sb://x/;SharedAccessKeyName=root;SharedAccessKey=FAKE0FAKE0FAKE0FAKE0FAKE0FAKE0FAKE0FAKE0abc="}
    expect: {output: {findings: [{rule: azure_key, detail: FAKE… (44 characters)}]}}
  - name: counts lines that end in CR alone
    tier: edge
    arguments: {text: "one\rtwo\rtoken = made-up-1"}
    expect: {output: {findings: [{line: 3, column: 9}]}}
  - name: refuses a text that is partly in UTF-16, and does not call it clean
    arguments: {text: "", files: [{path: app.ini, text: "[db]\np\0w\0d\0=\0"}]}
    expect: {problem: PARAM_INVALID, message: app.ini has a NUL character on line 2}
  - name: passes over a flag in a manual, and variables in templates
    tier: edge
    arguments: {text: "The --password option is needed.\n{{ range $secret := $secrets }}\ntls: {secret: certificates}"}
    expect: {output: *clean}
  - name: finds passwords in defaults, directives, notes and options, also short ones and those with brackets
    arguments:
      text: |
        DB_PASSWORD: ${DB_PASSWORD:-made-up-1}
          storePassword 'made-up-2'
        bindpw made-up-3
        **Password:** made-up-4
        | Password | 5made-up |
        <add value="made-up-6" key="Password"/>
        java -Ddb.password=daffodil -jar app.jar
        get(url, auth=("app", "made-up-8"))
        password=4711
        password: m4de(up
        min_pass = 1024
        password = decode(raw,
    expect: {that: "output.findings | map(attribute='line') | list == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]"}
