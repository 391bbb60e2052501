cases:
  - name: takes a marked task, with its date and no owner
    arguments: {notes: "TODO: renew the certificate by Friday"}
    expect:
      output: {action_items: [{task: renew the certificate by Friday, owner: null, due: Friday, line: 1}], decisions: []}
      summary: 1 action item and 0 decisions.
  - name: gives a promise to its speaker, after a time stamp
    arguments: {notes: "[00:12:05] Mira Holt: The demo went well. I'll send the slides tomorrow."}
    expect: {output: {action_items: [{task: "I'll send the slides tomorrow.", owner: Mira Holt, due: tomorrow}]}}
  - name: gives a request to the one who is asked
    arguments: {notes: "Mira: Theo, can you book the room for next Tuesday?"}
    expect: {output: {action_items: [{owner: Theo, due: next Tuesday}]}}
  - name: parts a sentence between two people
    arguments: {notes: "Theo will draft the plan by March 12th, and Zoë will review it next week."}
    expect: {output: {action_items: [{task: Theo will draft the plan by March 12th, owner: Theo, due: March 12th}, {owner: Zoë, due: next week}]}}
  - name: keeps two owners of one task together
    arguments: {notes: Mira and Theo will rehearse the talk by the end of the month.}
    expect: {output: {action_items: [{owner: Mira and Theo, due: the end of the month}]}}
  - name: leaves the owner open when the work is ours or someone's
    arguments: {notes: We need to order badges. Someone should call the caterer today.}
    expect: {output: {action_items: [{task: We need to order badges., owner: null, due: null}, {owner: null, due: today}]}}
  - name: reads the ways that a list names owners
    arguments: {notes: "## Next steps\n- Order cables (Ivo)\n- Mira: update the wiki\n- Fix the login - Theo - 2026-04-02\n1. @lena_k tag the release\n2. Print signs, owner: Omar"}
    expect: {output: {action_items: [{owner: Ivo, line: 2}, {owner: Mira, task: update the wiki}, {owner: Theo, due: 2026-04-02}, {owner: lena_k}, {owner: Omar, line: 6}]}}
  - name: takes open boxes, but not ticked or struck ones
    arguments: {notes: "- [x] Mira will book the hall\n- [ ] Order lunch\n- ~~Theo will print the agenda~~"}
    expect: {output: {action_items: [{task: Order lunch, line: 2}]}}
  - name: keeps decisions apart from tasks
    arguments: {notes: "**Decisions:**\n- Ship in May\n- Drop the old API\n\n**Action items:**\n- Tell the customers"}
    expect:
      output: {decisions: [{text: Ship in May, line: 2}, {text: Drop the old API, line: 3}], action_items: [{task: Tell the customers, line: 6}]}
      summary: 1 action item and 2 decisions.
  - name: finds a decision in prose
    arguments: {notes: Costs rose again. We have agreed to close the old office. Nobody objected.}
    expect: {output: {decisions: [{text: We have agreed to close the old office.}], action_items: []}}
  - name: reads a table by its header, in any order of columns
    arguments: {notes: "| Due | Task | Who |\n|---|---|---|\n| 3 April | Update prices | Ivo |\n| - | Archive tickets | |"}
    expect: {output: {action_items: [{task: Update prices, owner: Ivo, due: 3 April, line: 3}, {task: Archive tickets, owner: null, due: null}]}}
  - name: parts a Chinese sentence between two people
    arguments: {notes: 陈晨负责压测，下周三前完成，林小雨跟进合同。}
    expect: {output: {action_items: [{task: 陈晨负责压测，下周三前完成, owner: 陈晨, due: 下周三前}, {task: 林小雨跟进合同。, owner: 林小雨, due: null}]}}
  - name: gives a Chinese promise to its speaker
    arguments: {notes: "时间：周一上午\n何静：我来写测试报告，月底之前发出。"}
    expect: {output: {action_items: [{owner: 何静, due: 月底之前, line: 2}]}}
  - name: takes a team or a nickname as an owner
    arguments: {notes: 由运维组负责扩容。请小赵在3月18日前提交预算。}
    expect: {output: {action_items: [{owner: 运维组, due: null}, {owner: 小赵, due: 3月18日前}]}}
  - name: reads numbered Chinese sections
    arguments: {notes: "一、会议决议\n1、发布推迟到五月\n二、待办事项\n（1）更新报价单（孙悦）\n（2）续费域名，负责人：高远"}
    expect: {output: {decisions: [{text: 发布推迟到五月, line: 2}], action_items: [{owner: 孙悦, line: 4}, {owner: 高远, line: 5}]}}
  - name: reads a Chinese table
    arguments: {notes: "| 序号 | 任务 | 负责人 | 截止时间 |\n|:-:|---|---|---|\n| 1 | 整理需求 | 欧阳帆 | 4月2日 |"}
    expect: {output: {action_items: [{task: 整理需求, owner: 欧阳帆, due: 4月2日}]}}
  - name: reads a decision and a task in mixed languages
    arguments: {notes: 大家同意改用 PostgreSQL。Theo 负责迁移，明天完成。}
    expect: {output: {decisions: [{text: 大家同意改用 PostgreSQL。}], action_items: [{owner: Theo, due: 明天}]}}
  - name: refusals, absences and forecasts are not tasks
    tier: edge
    arguments: {notes: "Mira: I will not join. Theo will be on leave. It will rain. Sales will probably dip."}
    expect: {output: {action_items: []}, summary: 0 action items and 0 decisions.}
  - name: what is done, not needed or only asked is no task in Chinese
    tier: edge
    arguments: {notes: 陈晨完成了迁移。何静负责的部分不需要改。孙悦负责验收吗？}
    expect: {output: {action_items: []}}
  - name: a list of tasks ends at prose after a gap, and at a heading
    tier: edge
    arguments: {notes: "Actions:\n\n- Order lunch\n\nThanks, all.\nTo-dos:\n- Pay the invoice\n# Background\n- The office is small"}
    expect: {output: {action_items: [{task: Order lunch}, {task: Pay the invoice}]}}
  - name: counts lines through a byte order mark, CRLF and gaps
    tier: edge
    arguments: {notes: "\uFEFFTODO: water the plants\r\n\r\n\r\nDecision: keep the name\r\n"}
    expect: {output: {action_items: [{task: water the plants, line: 1}], decisions: [{text: keep the name, line: 4}]}}
  - name: of two dates, the later mention is the deadline
    tier: edge
    arguments: {notes: Mira will turn Monday's notes into a plan by Thursday.}
    expect: {output: {action_items: [{due: Thursday}]}}
  - name: an email address is not a mention
    tier: edge
    arguments: {notes: "Action: write to billing@example.com about v2.1"}
    expect: {output: {action_items: [{task: write to billing@example.com about v2.1, owner: null, due: null}]}}
  - name: a count of things is not a date
    tier: edge
    arguments: {notes: "Mira will review 3 decks.\nTheo will mark 20 essays.\nIvo will hire 2 juniors.\nOmar will report by Sept 9."}
    expect: {output: {action_items: [{due: null}, {due: null}, {due: null}, {due: Sept 9}]}}
  - name: a day is not an owner
    tier: edge
    arguments: {notes: Friday will be a holiday. Tomorrow will be busy. April will send the rota.}
    expect: {output: {action_items: [{owner: April}]}}
  - name: a question is not a decision
    tier: edge
    arguments: {notes: "Theo: Have we decided on a name?\n何静：大家同意吗？"}
    expect: {output: {decisions: []}}
  - name: a table of transactions holds no tasks
    tier: edge
    arguments: {notes: "| Transaction | Amount |\n|---|---|\n| Hall rent | 300 |"}
    expect: {output: {action_items: []}}
  - name: a section that says none, or holds only a rule, is empty
    tier: edge
    arguments: {notes: "Action items:\n- None.\n---\nDecisions: N/A\n待办：无"}
    expect: {output: {action_items: [], decisions: []}}
  - {name: refuses empty notes, arguments: {notes: ""}, expect: {problem: PARAM_INVALID, message: notes}}
  - {name: refuses notes that are not text, arguments: {notes: {topic: budget}}, expect: {problem: PARAM_INVALID, message: notes}}
  - name: reads the bullets and counters that lists are pasted with
    tier: edge
    arguments: {notes: "\uF0A7\tMira will call.\no\tTheo will call.\n● Ivo will call.\n–\u00A0Omar will call.\nb) Lena will call.\n2.1\tNoor will call.\n➢Paul will call.\n☐ Order lunch\n☑ Rui will call."}
    expect: {output: {action_items: [{owner: Mira}, {owner: Theo}, {owner: Ivo}, {owner: Omar}, {owner: Lena}, {owner: Noor}, {owner: Paul}, {task: Order lunch}]}}
  - name: reads any space, line break and form of an accent
    tier: edge
    arguments: {notes: "Zoe\u0308\u00A0will call by\u202FFri\u00ADday.\r\u200BDecision:\tkeep the name\u2028Theo will write.\vIvo will read."}
    expect: {output: {action_items: [{owner: Zoë, due: Friday}, {owner: Theo, line: 3}, {owner: Ivo, line: 4}], decisions: [{text: keep the name, line: 2}]}}
  - name: takes names with other letters, hyphens and inner capitals whole
    tier: edge
    arguments: {notes: "Łukasz Dvořák will call.\nÉmile will call.\nAnne-Marie O’Brien will call.\nMcKay will call."}
    expect: {output: {action_items: [{owner: Łukasz Dvořák}, {owner: Émile}, {owner: Anne-Marie O’Brien}, {owner: McKay}]}}
  - name: reads a table that was pasted with tabs
    arguments: {notes: "Owner\tTask\tDue\nIvo\tUpdate prices\t3 April\n\tArchive tickets\t\n\nAction:\tOrder lunch"}
    expect: {output: {action_items: [{task: Update prices, owner: Ivo, due: 3 April}, {task: Archive tickets, owner: null}, {task: Order lunch}]}}
  - name: knows the speaker in WebVTT, and before a time stamp
    arguments: {notes: "00:00:01.000 --> 00:00:04.000\n<v Mira Holt>I'll send it.</v>\nTheo (00:12): I'll read it."}
    expect: {output: {action_items: [{task: "I'll send it.", owner: Mira Holt}, {owner: Theo}]}}
  - {name: refuses notes that are partly in UTF-16, arguments: {notes: "Minutes\nT\0O\0"}, expect: {problem: PARAM_INVALID, message: NUL character on line 2}}
