cases:
  - name: keeps three sentences by default, and drops the asides
    arguments:
      text: &library >-
        The town library will open a new reading room in June. Somebody left an umbrella behind.
        The reading room gives the library eighty new seats. Lunch was served rather late.
        Town residents can book seats in the room from June.
    expect:
      output:
        total_sentences: 5
        sentences:
          - &lead The town library will open a new reading room in June.
          - The reading room gives the library eighty new seats.
          - Town residents can book seats in the room from June.
  - name: in one sentence, gives the lead, as the call's summary too
    arguments: {text: *library, max_sentences: 1}
    expect: {output: {summary: *lead}, summary: *lead}
  - name: picks the Chinese sentences on the subject, and joins them with no space
    arguments: {text: 图书馆六月开放新阅览室。门口有人落下雨伞。新阅览室为图书馆增加八十个座位。午饭送得比较晚。, max_sentences: 2}
    expect: {output: {summary: 图书馆六月开放新阅览室。新阅览室为图书馆增加八十个座位。, total_sentences: 4}}
  - name: finds the subject when the text opens with an aside
    arguments:
      text: Rain fell hard last night. The bridge needs new cables. Engineers will replace the bridge cables and repaint the towers. The towers worry engineers.
      max_sentences: 1
    expect: {output: {summary: Engineers will replace the bridge cables and repaint the towers.}}
  - name: keeps the text's order, though the best sentence comes last
    arguments: {text: The bridge needs new cables. Cats nap. The towers worry engineers. Engineers will replace the bridge cables and repaint the towers., max_sentences: 2}
    expect: {output: {sentences: [The bridge needs new cables., Engineers will replace the bridge cables and repaint the towers.]}}
  - name: covers a second subject before it restates the first
    arguments:
      text: Solar panels cut power bills. Solar panels cut power bills sharply. Water meters reveal hidden leaks. Water meters reveal hidden leaks early.
      max_sentences: 2
    expect: {that: ["'Solar' in output.sentences[0]", "'Water' in output.sentences[1]"]}
  - name: leaves out an email's greeting and signature
    arguments: {text: "Hi Dana,\n\nThe invoice system moves to a new server on Friday. Please submit every open invoice before Friday.\n\nThanks,\nBo", max_sentences: 2}
    expect: {output: {summary: The invoice system moves to a new server on Friday. Please submit every open invoice before Friday.}}
  - name: a Chinese salutation is no part of the first sentence
    arguments: {text: "各位同事：\n食堂下周一起暂停供应晚餐。\n\n谢谢！", max_sentences: 1}
    expect: {output: {summary: 食堂下周一起暂停供应晚餐。, total_sentences: 3}}
  - name: leaves out Markdown's headings, tables and code
    arguments: {text: "# Setup\nInstall the tool.\n```sh\nmake install\n```\n| os | ok |\n|---|---|\nThen restart."}
    expect: {output: {sentences: [Install the tool., Then restart.], total_sentences: 2}}
  - name: each item of a list is a sentence, without its marker
    arguments: {text: "- Pack the tent\n2. Fill the tank\n3、锁好门窗"}
    expect: {output: {sentences: [Pack the tent, Fill the tank, 锁好门窗]}}
  - name: joins wrapped English lines with a space
    arguments: {text: "The ferry leaves\r\nat noon."}
    expect: {output: {sentences: [The ferry leaves at noon.]}}
  - name: joins wrapped Chinese lines with none
    arguments: {text: "渡轮中午\n出发，\n傍晚到达。"}
    expect: {output: {sentences: [渡轮中午出发，傍晚到达。]}}
  - name: questions and exclamations end sentences in both languages
    arguments: {text: "Is it ready?! Yes! 真的吗？太好了！", max_sentences: 4}
    expect: {output: {sentences: ["Is it ready?!", Yes!, 真的吗？, 太好了！]}}
  - name: titles and initials end no sentence
    tier: edge
    arguments: {text: Dr. Lee met J. Park on Jan. 5. They agreed.}
    expect: {output: {sentences: [Dr. Lee met J. Park on Jan. 5., They agreed.]}}
  - name: decimals and addresses end no sentence
    tier: edge
    arguments: {text: "Sales rose 2.5% on example.com/shop?id=1 today. Costs fell."}
    expect: {output: {sentences: ["Sales rose 2.5% on example.com/shop?id=1 today.", Costs fell.]}}
  - name: a closing quote stays with its Chinese sentence
    tier: edge
    arguments: {text: &quote 他说：“明天开工。”大家都同意。}
    expect: {output: {sentences: [他说：“明天开工。”, 大家都同意。], summary: *quote}}
  - name: English keeps its space after a curly quote
    tier: edge
    arguments: {text: "She said “we start tomorrow.” The “new”\nplan stands."}
    expect: {output: {summary: She said “we start tomorrow.” The “new” plan stands.}}
  - name: a line that starts with a ticket's number is no heading
    tier: edge
    arguments: {text: "## Status\n#42 blocks the release."}
    expect: {output: {sentences: ["#42 blocks the release."]}}
  - name: a rule is no part of the sentence after it
    tier: edge
    arguments: {text: "The shop is closed.\n\n---\nIt opens on Monday."}
    expect: {output: {sentences: [The shop is closed., It opens on Monday.]}}
  - name: gives a repeated sentence once
    tier: edge
    arguments: {text: The disk is full. The disk is full. The disk is full.}
    expect: {output: {sentences: [The disk is full.], total_sentences: 3}}
  - name: a text shorter than the summary comes back whole
    tier: edge
    arguments: {text: *library, max_sentences: 20}
    expect: {output: {summary: *library}}
  - name: asking for no sentences gives one
    tier: edge
    arguments: {text: *library, max_sentences: 0}
    expect: {output: {sentences: [*lead]}}
  - name: takes a text with a byte order mark and no full stop
    tier: edge
    arguments: {text: "\uFEFFback in five minutes"}
    expect: {output: {summary: back in five minutes, total_sentences: 1}}
  - name: needs a text
    arguments: {max_sentences: 2}
    expect: {problem: PARAM_MISSING, message: text}
  - name: refuses punctuation alone
    arguments: {text: " ……。 ?! "}
    expect: {problem: PARAM_INVALID, message: holds no sentences}
  - name: refuses a text that is all heading and code
    arguments: {text: "# Build\n```\nmake all\n```"}
    expect: {problem: PARAM_INVALID, message: holds no sentences}
  - name: reads a pasted list with CR between its lines
    tier: edge
    arguments: {text: "# Plan\r\uF0B7\tBuild the tram line\r\uF0B7\tOpen the\u00A0airport stop"}
    expect: {output: {sentences: [Build the tram line, Open the airport stop]}}
