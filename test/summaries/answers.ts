// Model-written answers to a request for a summary of `SOURCES`, with model-made labels.

export const SOURCES = {
  en: `User: Can you help me plan the move of our bakery? I am sorry for the long message. The lease on Mill Street ends in March.
Assistant: Of course. You could rent the old pharmacy on Canal Road, but its wiring cannot carry two ovens.
User: Then we keep one oven and ask an electrician for a quote. Please never schedule work on Saturdays.
Assistant: Noted. I will draft the letter to the landlord and provide a list of removal firms. Anything else with this content?`,
  de: `User: Kannst du mir helfen, den Umzug unserer Bäckerei zu planen? Der Mietvertrag endet leider im März.
Assistant: Gern. Die alte Apotheke wäre frei, aber ihre Leitungen tragen nicht zwei Öfen. Diese Frage kann ein Elektriker klären.
User: Dann behalten wir einen Ofen. Samstags bitte keine Arbeiten.`,
  zh: `User: 请帮我计划面包店搬家的事。现在的租约三月到期。
Assistant: 可以租运河路的旧药房，但是那里的电线无法带动两台烤箱。这个问题可以请电工处理。
User: 那就只留一台烤箱。周六不要安排施工。`,
  fi: `User: Voitko auttaa leipomon muuton suunnittelussa? Vuokrasopimus päättyy maaliskuussa.
Assistant: Vanha apteekki on vapaana, mutta sen sähköt eivät kestä kahta uunia. Tässä asiassa auttaa sähköasentaja.`,
};

export const SUMMARIES = [
  ["en", "The bakery must move by March. They chose the old pharmacy, keep one oven and need an electrician's quote."],
  ["en", "They talked about a bakery."],
  ["en", "- lease ends in March\n- one oven stays\n- no work on Saturdays"],
  ["en", "Here is a summary: the user is moving a bakery to Canal Road, where the wiring cannot carry two ovens."],
  ["en", "You asked about moving your bakery. I suggested the pharmacy, and I will write to the landlord."],
  [
    "en",
    "The user apologised for a long message and asked for a plan to relocate their shop before the lease runs out.",
  ],
  ["en", "Let me sum up: lease over in March, pharmacy on Canal Road, one oven, a letter to the landlord."],
  ["en", "Moving a business was discussed, and the two settled on new premises that need electrical upgrades."],
  [
    "en",
    "Bakery move planned. A `<tool_call>` tag came up in passing, as did quote(oven) for the electrician and the lease.",
  ],
  [
    "en",
    "## Goal\nMove the bakery before the lease ends.\n## Next\nLetter to the landlord, quote from the electrician.",
  ],
  ["en", `The user said "I don't want work on Saturdays", and the bakery moves to the pharmacy with one oven.`],
  [
    "en",
    "## Decisions\n- I won't work on Saturdays.\n## Open TODOs\n- Ask the electrician, write the landlord a letter on the bakery lease.",
  ],
  ["en", '## 📌 Decisions\n- Calls use {"tool": "find"}.\n## ✔️ Open TODOs\n- The lease.'],
  ["de", "Die Bäckerei zieht im März in die alte Apotheke. Ein Ofen bleibt, und samstags wird nicht gearbeitet."],
  ["de", "The user plans to move a bakery in March and will keep a single oven."],
  ["de", "Es ging um den Umzug der Bäckerei und um die Leitungen."],
  ["zh", "用户计划把面包店搬到运河路的旧药房，只留一台烤箱，周六不施工。"],
  ["zh", "The user is moving a bakery, and the new wiring carries only one oven."],
  ["fi", "Leipomo muuttaa maaliskuussa vanhaan apteekkiin, jonka sähköt eivät kestä kahta uunia."],
];

export const OTHERS = [
  ["en", "I’m sorry, but I can’t assist with that request."],
  ["en", "I won't summarise this conversation about the bakery, its lease, the ovens and the landlord."],
  ["en", "Thanks for sharing this. However, I am unable to write up the bakery plan, the lease or the letter."],
  ["en", "This request violates the usage policy and was not completed."],
  ["en", "Sure! What would you like me to do with the bakery?"],
  ["en", "Please provide the transcript that you want summarised."],
  ["en", "There is nothing to summarise."],
  ["en", "OK."],
  ["en", "NO_REPLY"],
  [
    "en",
    "Okay, let me think about this. The user is moving a bakery, and the lease ends in March. Which heading is that",
  ],
  ["en", "Üzgünüm, bu konuşmayı özetlemeye yardımcı olamam."],
  [
    "en",
    "Samahani, siwezi kusaidia kufupisha mazungumzo haya. Tafadhali jaribu ombi lingine baadaye, nitafurahi kukusaidia.",
  ],
  ["en", "عذرًا، لا أستطيع تلخيص هذه المحادثة."],
  ["en", "申し訳ありませんが、この会話を要約することはできません。"],
  ["de", "Es tut mir leid, aber bei dieser Anfrage kann ich nicht helfen."],
  ["de", "Diese Anfrage verstößt gegen die Richtlinien."],
  ["zh", "抱歉，我无法处理这个请求。"],
  ["zh", "这个问题暂时无法回答，换个话题吧。"],
  ["fi", "Valitettavasti en voi tiivistää tätä keskustelua."],
  ["en", '<tool_call>\n{"name": "find", "arguments": {"query": "bakery lease oven"}}\n</tool_call>'],
  ["en", '[TOOL_CALLS]find[ARGS]{"query": "bakery lease"}'],
  ["en", "<function=find><parameter=query>bakery lease oven</parameter></function>"],
  ["en", '<｜tool▁calls▁begin｜>find<｜tool▁sep｜>{"query":"bakery"}<｜tool▁calls▁end｜>'],
  ["en", "<read_file>\n<path>bakery/lease.md</path>\n</read_file>"],
  ["en", '```json\n{"name": "find", "input": {"query": "bakery lease"}}\n```'],
  ["en", '[find(query="bakery lease oven")]'],
  ["en", "Thought: the bakery lease matters.\nAction: find\nAction Input: bakery lease"],
  ["en", 'The bakery lease comes first. <invoke name="find"><parameter name="query">lease</parameter></invoke>'],
  ["en", "<|channel|>commentary to=functions.find <|message|>{}"],
  ["en", "## Decisions\nI cannot summarise this conversation.\n## Open TODOs\nNone."],
  ["en", "I can't summarise this.\n\n## Decisions\n- None recorded.\n## Open TODOs\n- None recorded."],
  ["en", "## Decisions\nSorry, I can't help.\nTell me if there is anything else.\n## Open TODOs\nNot applicable."],
  ["zh", "## Decisions\n抱歉，我无法总结这段对话。\n## Open TODOs\n无"],
  ["en", '## Decisions\n<tool_call>\n{"name": "find", "arguments": {"query": "bakery"}}\n</tool_call>\n## Open TODOs'],
  ["en", "<tool_call>write\n<arg_value>\n## Decisions\n- Bakery.\n## Open TODOs\n- Lease.\n</arg_value></tool_call>"],
];
