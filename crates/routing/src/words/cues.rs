//! The function words of English and Chinese that show whether a text asks for something, turns it down, asks about
//! it or only mentions it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cue {
    Comma,
    Colon,
    FullStop,
    QuestionMark,
    Filler,
    Subject,
    Pronoun,
    Definite,
    Indefinite,
    Preposition,
    /// A verb whose meaning is in its particle, as in "turn it off".
    Phrasal,
    And,
    Or,
    /// Starts a passage that does not share the stance of the one before.
    Turn,
    /// Ends a Chinese refusal, as in 不要退款要换货.
    Contrast,
    Request,
    /// 你能 and its like, after which even 了吗 ends a request.
    CanYou,
    /// Marks a Chinese request from anywhere inside it.
    Favour,
    /// 把, which puts the object before the verb.
    ObjectFirst,
    /// 了, which ends both reports and commands.
    Completed,
    /// 的 or 着, after which the word before describes something.
    Attributive,
    Prohibition,
    /// Turns something down less directly than a prohibition does.
    Reluctance,
    No,
    /// Turns down the verb before it, as in "delete nothing".
    Nothing,
    Not,
    /// Wants an end to what has gone on so far.
    NoLonger,
    AnyMore,
    /// Takes back what was said before it.
    Retraction,
    /// Opens an English question.
    Interrogative,
    /// Makes a Chinese passage a question from anywhere inside it.
    Enquiry,
    /// 了吗 and its like, which ask whether something has happened.
    HasHappened,
    /// 吗, which ends both questions and polite requests.
    QuestionParticle,
    /// A verb that asks only for information.
    Lookup,
    /// A noun that makes the action before it a subject of enquiry, as in "refund policy".
    Topic,
    /// Opens a question at the start of a passage, and marks a statement elsewhere.
    Auxiliary,
    Statement,
    /// Opens a condition, a doubt or another remark that asks for nothing.
    Remark,
    /// Opens words that are meant for someone else.
    Quoting,
}

/// Each cue with its phrases, in which `_` stands for a space. The longest phrase wins. Contractions are read in full.
pub(super) const CUES: &[(Cue, &str)] = &[
    (
        Cue::Filler,
        "actually again ahead all also asap away back do else even ever go hello hey hi here kindly now ok \
        okay oh really right sorry still thank thank_you there this_time today tonight too try very wait want need well yeah yes yet \
        no_problem no_worries no_rush no_thanks no_thank_you no_matter not_only if_possible a_bit a_little be \
        吧 啊 呀 哦 嗯 啦 就 都 也 还 先 再 又 很 太 掉 好 好的 你好 现在 马上 立刻 赶紧 暂时 千万 谢谢 可以 能 想 你 您 \
        没问题 没关系 不客气 别客气 不好意思 不错 不小心 不要紧 进行 执行 办理 发起 一点 上 下 起来",
    ),
    (Cue::Subject, "i we he she they you 我 我们"),
    (Cue::Pronoun, "it them me him us everything 这 那 他 她 它 他们 它们 一下"),
    (Cue::Definite, "the my our your his her their this that these those 我的 我们的 他的 她的"),
    (Cue::Indefinite, "a an another some any 一个 个"),
    (Cue::Preposition, "about as at by for from into of to with 给 从 在 到 为 对 用"),
    (Cue::Phrasal, "turn switch power flip leave"),
    (Cue::And, "and 并 并且 和"),
    (Cue::Or, "or nor 或 或者"),
    (Cue::Turn, "but just only then so instead 但 但是 不过 可是 只 只是 只要 只想 而是 然后 所以 直接"),
    (Cue::Contrast, "要 是"),
    (
        Cue::Request,
        "please pls can_you could_you would_you will_you can_not_you will_not_you can_we could_we shall_we let_us \
        i_want we_want i_need we_need i_would_like we_would_like i_would_love i_would_rather i_would_prefer i_will_take \
        i_have_to i_am_requesting i_am_asking_for can_i_get can_i_have could_i_get could_i_have may_i_have help_me why_not why_do_not_you why_do_not_we \
        how_about would_you_mind do_you_mind do_you_think_you_could would_it_be_possible any_chance if_you_could \
        wonder_if_you_could was_wondering_if_you_could do_not_forget do_not_hesitate remember_to be_sure_to make_sure \
        should_be must_be needs_to_be has_to_be time_to it_is_time_to get_it get_this get_my have_it go_ahead \
        请 帮我 帮忙 麻烦 我要 我想 我想要 我需要 别忘 不要忘 不要忘记 别忘记 记得",
    ),
    (Cue::CanYou, "你能 您能 你可以 您可以 能帮 可以帮 能把 可以把 能不能 可不可以 能否 可否"),
    (Cue::Favour, "给我 替我 申请 好吗 行吗 可以吗 好不好 行不行"),
    (Cue::ObjectFirst, "把 将"),
    (Cue::Completed, "了"),
    (Cue::Attributive, "的 着"),
    (Cue::Prohibition, "do_not never no_need 不要 别 不用 无需 无须 不必 勿 不许 不准"),
    (
        Cue::Reluctance,
        "do_not_want do_not_need do_not_wish did_not_ask am_not_asking are_not_asking am_not_looking am_not_interested \
        should_not must_not need_not rather_not better_not would_rather_not i_would_rather_not please_not without \
        instead_of rather_than other_than except avoid refrain_from hold_off hold_off_on forget_about anything_but from_being \
        不想 不想要 不需要 不是 不是要 不是想 不打算 不希望 不愿意 不应该 不该 而不是 先不 暂不 禁止 避免 \
        不让 不肯 不同意 不允许 不答应",
    ),
    (Cue::No, "no neither"),
    (Cue::Nothing, "nothing nobody none 不得"),
    (Cue::Not, "not 不"),
    (Cue::NoLonger, "no_longer no_more 不再 别再 不要再 不用再 不想再 再也不"),
    (Cue::AnyMore, "anymore any_more any_longer"),
    (
        Cue::Retraction,
        "never_mind nevermind forget_it forget_that scratch_that do_not_bother do_not_do_it do_not_do_that \
        changed_my_mind 算了 不用了 不必了 免了 放一放 缓一缓 再说吧",
    ),
    (
        Cue::Interrogative,
        "how what why where who whether tell_me let_me_know want_to_know i_want_to_know i_need_to_know \
        i_would_like_to_know find_out wonder when_will when_is when_are when_was when_were when_did when_does when_do \
        when_can do_i do_we do_you do_they",
    ),
    (
        Cue::Enquiry,
        "怎么 怎样 如何 为什么 为何 为啥 什么 啥 多久 多少 几天 几点 是否 有没有 是不是 要不要 该不该 会不会 哪 谁 \
        请问 想知道 我想知道 我想问 咨询 问一下 问问 告诉我",
    ),
    (Cue::HasHappened, "了吗 了么 了没 过吗 过没"),
    (Cue::QuestionParticle, "吗 呢"),
    (
        Cue::Lookup,
        "show list check see view look find search explain describe track count 查 查询 查看 查找 看 看看 搜 搜索 列出 显示 了解",
    ),
    (Cue::Topic, "status policy progress fee eta 进度 政策 流程 规则 状态 条件 手续费"),
    (Cue::Auxiliary, "am is are was were has have had does did will would can could should shall may which"),
    (
        Cue::Statement,
        "already been seems 已 已经 刚 刚才 刚刚 被 没 没有 还没 正在 成功 失败 错了 过了 不了 不掉 不开 不上 不能 无法",
    ),
    (
        Cue::Remark,
        "if unless when whenever before after until because since although while in_case suppose might maybe perhaps \
        thinking_about thinking_of considering regarding thanks_for thank_you_for not_sure do_not_know do_not_think \
        do_not_understand do_not_remember do_not_recognise do_not_recognize do_not_see do_not_have do_not_like \
        do_not_mind do_not_care do_not_worry never_been never_got never_received \
        如果 假如 要是 万一 因为 可能 也许 考虑 关于 不知道 不确定 感谢 谢谢你",
    ),
    (Cue::Quoting, "saying that_says titled entitled called named 内容是 内容为 标题是 标题为"),
];

/// Words that only look as if they held a cue, an action or a negative prefix.
pub(super) const PLAIN_WORDS: &str = "design display dispatch discount time_off discover deliver delight depart detail under \
    understand decide define delegate determine develop debug deduct demo \
    别人 别的 别名 别墅 别处 特别 分别 识别 区别 级别 类别 性别 个别 告别 差别 不同 不良 不足 不够 不动产 \
    重要 主要 需要 摘要 纪要 要求 要点 请求 请假 检查 调查 审查 功能 性能 智能 想法 目的 用户 费用 使用 应用 \
    关键 相关 有关 无关 关系 海关 网关 机关 玄关 开发 开会 开心 开车 开票 离开 展开 召开 停车 订单 发票 发现 发生 \
    发烧 发货 发展 出发 沙发 头发 开销 参加 加班 加油 更加 加拿大 外卖 卖家 买家 连锁 退休 上海 上午 下午 上班 下班";
