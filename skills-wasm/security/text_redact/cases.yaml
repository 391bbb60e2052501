# All made up: no province has the code 99, no country has ZZ, and the cards, phones and addresses are those kept for tests.
cases:
  - name: hides an email and a phone, and counts each kind
    arguments: {text: Write to dana@example.com or call (415) 555-0134.}
    expect:
      output: {text: "Write to [EMAIL_1] or call [PHONE_1].", count: 2, counts: {email: 1, phone: 1}}
      summary: Hid 1 email, 1 phone.
  - name: one address keeps one number, whatever its case
    arguments: {text: "dana@example.com, o'neil+hr@mail.example.com, DANA@Example.com"}
    expect: {output: {text: "[EMAIL_1], [EMAIL_2], [EMAIL_1]", count: 3}}
  - name: hides a mobile, an ID and an email with no spaces in Chinese
    arguments: {text: 手机13800138000，身份证990101199001010019，邮箱li@example.com。}
    expect: {output: {text: "手机[PHONE_1]，身份证[ID_1]，邮箱[EMAIL_1]。", counts: {phone: 1, national_id: 1, email: 1}}}
  - name: hides Chinese landlines
    arguments: {text: 总机010-00000001，分部（0755）0000 0002}
    expect: {output: {text: "总机[PHONE_1]，分部[PHONE_2]"}}
  - name: hides an international phone with its plus
    arguments: {text: London is +44 20 7946 0958.}
    expect: {output: {text: "London is [PHONE_1]."}}
  - name: hides a social security number, but not one that starts with 000
    arguments: {text: "SSN 987-65-4320, part 000-12-3456"}
    expect: {output: {text: "SSN [ID_1], part 000-12-3456"}}
  - name: a card keeps its number however it is grouped
    arguments: {text: "4111 1111 1111 1111, 4111-1111-1111-1111, 4111111111111111"}
    expect: {output: {text: "[CARD_1], [CARD_1], [CARD_1]"}}
  - name: hides cards of 15 and 19 digits whole
    arguments: {text: 运通3700 000000 00002，银联6200 0000 0000 0000 000}
    expect: {output: {text: "运通[CARD_1]，银联[CARD_2]"}}
  - name: hides an IBAN with or without spaces
    arguments: {text: Pay ZZ67 TEST 0000 0000 0001 (ZZ67TEST000000000001).}
    expect: {output: {text: "Pay [IBAN_1] ([IBAN_1])."}}
  - name: hides both kinds of IP address, and keeps the port
    arguments: {text: "192.0.2.7:8080 and 2001:db8::1"}
    expect: {output: {text: "[IP_1]:8080 and [IP_2]"}}
  - name: hides a password in a URL as a secret, not as an email
    arguments: {text: "postgres://app:made-up-1@db.example.com/shop"}
    expect: {output: {text: "postgres://app:[SECRET_1]@db.example.com/shop", count: 1}}
  - name: hides a listed name in any case, but not inside a word
    arguments: {text: Ann met ANN's team at the Annex., terms: [ann]}
    expect: {output: {text: "[TERM_1] met [TERM_1]'s team at the Annex."}}
  - name: the longer of two Chinese names wins
    arguments: {text: 张三丰和张三都来了, terms: [张三, 张三丰]}
    expect: {output: {text: "[TERM_1]和[TERM_2]都来了"}}
  - name: hides only the kinds asked for, and the terms
    arguments: {text: "Dana, bo@example.com, 192.0.2.7", kinds: [ip], terms: [Dana]}
    expect: {output: {text: "[TERM_1], bo@example.com, [IP_1]"}, that: "output.counts == {'ip': 1, 'term': 1}"}
  - name: masks with one asterisk for each character
    arguments: {text: 李四：13800138000, terms: [李四], style: mask}
    expect: {output: {text: "**：***********"}}
  - name: keeps numbers whose check digits are wrong
    tier: edge
    arguments: {text: &orders "Orders 4111111111111112, 990101199001010018 and ZZ68TEST000000000001"}
    expect: {output: {text: *orders, count: 0}, summary: Found nothing to hide.}
  - name: keeps versions, dates, times and prices
    tier: edge
    arguments: {text: &release "v1.2.3.4 and 10.0.300.1 shipped 2026-03-01 12:30:45 for 1,299.00"}
    expect: {output: {text: *release, count: 0}}
  - name: bare digits are a phone only after a word that says so
    tier: edge
    arguments: {text: "Tel: 4155550134, order 4155550199"}
    expect: {output: {text: "Tel: [PHONE_1], order 4155550199"}}
  - name: an ID may end in X of either case
    tier: edge
    arguments: {text: 99010119900101006X、99010119900101006x}
    expect: {output: {text: "[ID_1]、[ID_1]"}}
  - name: reads full-width digits, and leaves the rest full-width
    tier: edge
    arguments: {text: Ａ座１３８００１３８０００，ｌｉ＠ｅｘａｍｐｌｅ．ｃｏｍ，３楼}
    expect: {output: {text: "Ａ座[PHONE_1]，[EMAIL_1]，３楼"}}
  - name: a mobile keeps its number with or without China's code
    tier: edge
    arguments: {text: +86 138 0013 8000，13800138000，008613800138000}
    expect: {output: {text: "[PHONE_1]，[PHONE_1]，[PHONE_1]"}}
  - name: hides an IBAN that a currency follows
    tier: edge
    arguments: {text: Pay ZZ67 TEST 0000 0000 0001 EUR 250}
    expect: {output: {text: "Pay [IBAN_1] EUR 250"}}
  - name: hides a card that follows a year
    tier: edge
    arguments: {text: 01/03/2026 4111 1111 1111 1111 paid}
    expect: {output: {text: "01/03/2026 [CARD_1] paid"}}
  - name: hides a name with accents in any case
    tier: edge
    arguments: {text: "Zoé Müller, signed ZOÉ MÜLLER", terms: [Zoé Müller]}
    expect: {output: {text: "[TERM_1], signed [TERM_1]"}}
  - name: a name does not split the email that holds it
    tier: edge
    arguments: {text: Dana <dana@example.com>, terms: [Dana]}
    expect: {output: {text: "[TERM_1] <[EMAIL_1]>", count: 2}}
  - name: trims terms, ignores blank ones, and keeps line ends and emoji
    tier: edge
    arguments: {text: "🙂 Dana\r\n\tbye\n", terms: ["", " ", " Dana "]}
    expect: {output: {text: "🙂 [TERM_1]\r\n\tbye\n", count: 1}}
  - name: needs a text
    arguments: {terms: [Dana]}
    expect: {problem: PARAM_MISSING, message: text}
  - name: refuses a kind that it cannot find
    arguments: {text: Dana, kinds: [name]}
    expect: {problem: PARAM_INVALID, message: national_id}
  - name: refuses an empty list of kinds, which would hide nothing
    arguments: {text: dana@example.com, kinds: []}
    expect: {problem: PARAM_INVALID, message: kinds}
  - name: hides what follows an escape, and leaves the escape whole
    tier: edge
    arguments: {text: '{"a": "to:\tli@example.com\r\n192.0.2.7\n\u003cli\u0040example.com\u003e", "b": "\\nli@example.com", "c": "pwd=made-up-1\nok \"token: made-up-2\""}'}
    expect: {output: {text: '{"a": "to:\t[EMAIL_1]\r\n[IP_1]\n\u003c[EMAIL_1]\u003e", "b": "\\n[EMAIL_1]", "c": "pwd=[SECRET_1]\nok \"token: [SECRET_2]\""}'}}
  - name: hides a quoted password with an escaped quote in it whole
    tier: edge
    arguments: {text: '{"password": "made-up\"rest"}'}
    expect: {output: {text: '{"password": "[SECRET_1]"}'}}
  - name: hides values in a URL, in a page and between a terminal's colours
    tier: edge
    arguments: {text: "?to=li%40example.com&back=%3Fto%3Dli%2540example.com&tel=%2B442079460958 &lt;li&#64;example.com&gt; \e[32m192.0.2.7\e[0m"}
    expect: {output: {text: "?to=[EMAIL_1]&back=%3Fto%3D[EMAIL_1]&tel=[PHONE_1] &lt;[EMAIL_1]&gt; \e[32m[IP_1]\e[0m"}}
  - name: hides addresses in other scripts whole
    tier: edge
    arguments: {text: "rene\u0301e@example.com, renée@example.com, søren@bücher.example, иван@example.com, 张三@example.com, bo [at] example.com"}
    expect: {output: {text: "[EMAIL_1], [EMAIL_1], [EMAIL_2], [EMAIL_3], [EMAIL_4], [EMAIL_5]"}}
  - name: reads numbers through typographic dashes and spaces, invisible marks and underscores
    tier: edge
    arguments: {text: "212–555–0147, 4111\u202F1111\u202F1111\u202F1111, 138\u200B0013\u200B8000, cv_13800138000.pdf"}
    expect: {output: {text: "[PHONE_1], [CARD_1], [PHONE_2], cv_[PHONE_2].pdf"}}
  - name: hides phones as each country writes them
    arguments: {text: "01 99 00 12 34, 01.99.00.12.35, 020 7946 0958, 07700 900123, 030/23125123, (02) 5550 1234, 090-0000-1234, 0044 20 7946 0959, 1-800-555-0199, 212 555 0147, (11) 90000-0001, 8 (900) 000-00-01, 07700900124, 90000 00001"}
    expect: {output: {text: "[PHONE_1], [PHONE_2], [PHONE_3], [PHONE_4], [PHONE_5], [PHONE_6], [PHONE_7], [PHONE_8], [PHONE_9], [PHONE_10], [PHONE_11], [PHONE_12], [PHONE_13], [PHONE_14]"}}
  - name: keeps dates, times, postcodes, ids and a log's columns that look like those
    tier: edge
    arguments: {text: &columns '03.04.2026 10:30, 09:14:05 200 1234 56, MA 02134-1234, 3f2b8c1e-0123-4567-8901-5c1d2e3f4a5b, "GET /" 200 12 3456, call on 2026-03-04'}
    expect: {output: {text: *columns}}
  - name: hides identity numbers with spaces, or after their label
    arguments: {text: '987 65 4320, {"ssn": "987654320", "passport_no": "E12345678"}, AB 12 34 56 C, 990101 19900101 0019'}
    expect: {output: {text: '[ID_1], {"ssn": "[ID_1]", "passport_no": "[ID_2]"}, [ID_3], [ID_4]'}}
  - name: hides a name across a line break, with decomposed accents, escaped, and in a Windows path
    tier: edge
    arguments: {text: "Zoe\u0301\nMu\u0308ller, Zo\\u00e9 M\\u00fcller, C:\\Users\\tom", terms: [Zoé Müller, Tom]}
    expect: {output: {text: '[TERM_1], [TERM_1], C:\Users\[TERM_2]'}}
  - name: refuses a text that is partly in UTF-16
    arguments: {text: "l\0i\0@\0"}
    expect: {problem: PARAM_INVALID, message: NUL character on line 1}
  - name: keeps JSON valid when it hides a number that has no quotes
    tier: edge
    arguments: {text: '{"phone": 13800138000, "body": "{\"card\":4111111111111111}"}'}
    expect: {output: {text: '{"phone": "[PHONE_1]", "body": "{\"card\":\"[CARD_1]\"}"}'}}
