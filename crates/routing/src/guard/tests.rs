//! The rules by which a request's words ask for a skill, or do not. The requests are model-written.

use serde_json::json;
use skillet_skill::Manifest;

use super::{
    action::SkillAction,
    leftovers,
    request::{Objection, RequestedActions},
    wording::SkillWording,
};
use crate::{Context, words::acts::Agreement};

const STAR: &str = "star_repository: Star a repository";
const UNFOLLOW: &str = "unfollow_user: Stops following a user.";
const LIGHTS_ON: &str = "lights_on: Turns the lights on. 打开房间的灯。";
const SUBSCRIBE: &str = "subscribe: Subscribes the user to the newsletter.";
const START: &str = "start_server: Starts a server.";
const REFUND: &str = "refund: Refunds an order. 为订单退款。";
const CANCEL: &str = "cancel_order: Cancels an order. 取消订单。";
const DELETE: &str = "file_delete: Deletes a file. 删除文件。";
const EMAIL: &str = "send_email: Sends an email. 发送邮件。";
const WATER: &str = "irrigation: Waters the garden.";
const WIPE: &str = "wipe_device: Wipe a laptop or phone remotely.\n\
    examples: [erase tom's stolen laptop, nuke device 88, 远程抹掉丢失的手机, my phone was stolen]";
const LOCK: &str = "lock_account: Lock a user account\nexamples: [suspend the contractor, 把张伟的账号冻结]";
const VPN: &str = "grant_vpn: Grant VPN access\nexamples: [tom needs to work from home, 给张伟开通VPN]";

/// Builds a skill from "name: description", and any further lines of its manifest.
fn skill(summary: &str) -> Manifest {
    let (name, rest) = summary.split_once(": ").unwrap();
    Manifest::parse(format!("name: {name}\nversion: 1.0.0\ndescription: {rest}").as_bytes()).unwrap()
}

/// Requires the same verdict for each skill and each of its requests, which `|` separates.
fn assert_verdict(wanted: &str, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (summary, requests) in cases {
        let skill = skill(summary);
        for request in requests.split('|') {
            let (read, action) = (RequestedActions::of(request), SkillAction::of(&skill));
            let verdict = match read
                .conflict(&action)
                .or_else(|| read.reservation(&SkillWording::of(&skill), &action, false))
            {
                None => "starts",
                Some(Objection::Unasked) => "unasked",
                Some(Objection::Deferred(_)) => "deferred",
                Some(Objection::NotFor(_)) => "not for",
                Some(Objection::Opposite(_)) => "opposite",
                Some(Objection::MayBeOpposite(_)) => "may be opposite",
                Some(Objection::TurnedDown(_) | Objection::OnlyRefuses(_)) => "turned down",
                Some(Objection::OnlyMentions(_) | Objection::OnlyNames(_) | Objection::OnlyQuotes(_)) => {
                    "mentioned"
                }
            };
            wrong.extend((verdict != wanted).then(|| format!("{}, {request}: {verdict}", skill.name)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_opposite_is_known_by_a_prefix_a_particle_the_table_or_a_verb_that_undoes() {
    assert_verdict(
        "opposite",
        &[
            (STAR, "unstar this repo|UNSTAR IT|remove my star|取消收藏这个仓库|把收藏取消掉"),
            (UNFOLLOW, "follow Dana|关注这个博主"),
            (
                LIGHTS_ON,
                "关灯|關燈|把客厅的灯关了|turn the lights off|lights out|the lights are on turn them off",
            ),
            (LIGHTS_ON, "关灯，然后打开空调|turn the light on the porch off"),
            (
                SUBSCRIBE,
                "cancel my subscription|unsubscribe me|cancle my subscription|take me off the newsletter|退订",
            ),
            (START, "stop the server|shut web-1 down|把服务器停掉"),
            (CANCEL, "place an order|keep my order"),
            (DELETE, "undelete it|cancel the deletion|恢复删除的文件|取消删除"),
            (WATER, "stop watering the garden"),
            ("sign_contract: Sign contracts online.", "cancel the signing"),
            ("irrigation: 浇灌花园。", "停止浇灌"),
            ("login: Signs a user in.", "sign me out"),
            ("create_table: Creates a table.", "drop table orders"),
            ("block_user: 屏蔽用户。", "把他移出黑名单|把他从黑名单里放出来"),
            ("encode_text: Encodes a text.", "decode this"),
            ("mark_as_read: Marks a message as read.", "mark it unread"),
            ("remove_watermark: Removes a watermark.", "watermark this image"),
        ],
    );
}

#[test]
fn a_verb_that_undoes_is_suspect_for_a_skill_that_is_not_known_to_undo() {
    let restart = "restart_server: Restarts a server.";
    assert_verdict(
        "may be opposite",
        &[
            (restart, "stop the server|关掉服务器"),
            (WATER, "停止浇水"),
            (SUBSCRIBE, "unsubscibe me"),
            ("remove_tag: Removes a tag.", "tag photo 9"),
        ],
    );
    assert_verdict(
        "starts",
        &[
            (&format!("{restart}\nexamples: [stop web-1 and start it again]"), "stop the server"),
            (
                "dismiss_alert: Dismisses an alert.\nexamples: [get rid of the warning]",
                "get rid of this alert",
            ),
        ],
    );
}

#[test]
fn a_skill_that_goes_both_ways_has_no_opposite() {
    let both = "turn the fan on|turn the fan off|stop the fan|打开风扇|关掉风扇";
    assert_verdict(
        "starts",
        &[
            ("fan: Turns the fan on or off.", both),
            ("toggle_fan: Works the fan.", both),
            ("fan: 开启或关闭风扇。", both),
            ("start_fan: Starts and stops the fan.", both),
            ("set_fan: Sets the fan.\ninput_schema: {state: {enum: ['on', 'off']}}", both),
            ("star: Stars a repository.\ninput_schema: {starred: {type: boolean}}", "star it|unstar it"),
            ("labels: Add, update, or remove labels.", "add a label|remove the label"),
        ],
    );
    assert_verdict("opposite", &[("close_issue: Closes an issue and adds a comment.", "reopen the issue")]);
}

#[test]
fn a_refusal_is_known_with_or_without_punctuation() {
    assert_verdict(
        "turned down",
        &[
            (
                REFUND,
                "no refund, where is my order?|no refund where is my order|don't refund me|dont refund me",
            ),
            (
                REFUND,
                "I don’t want a refund|I don't want my money back, send the right size|an exchange rather than a refund",
            ),
            (
                REFUND,
                "不要退款|不用退了|不是要退款，我想查物流|退款就不用了|退款不用，发货就行|不要退款要换货|I don't want a refund any more",
            ),
            (
                REFUND,
                "refund order 12, actually never mind|refund it, but not yet|refund this: no, don't refund it",
            ),
            (
                CANCEL,
                "change the address instead of cancelling|先不取消订单|don't refund, cancel or change it",
            ),
            (
                CANCEL,
                "Do not, under any circumstances, cancel it|I don't want to cancel any more|don't ship it",
            ),
            (
                DELETE,
                "别删|delete nothing|prevent it from being deleted|show it without deleting it|not delete but rename it|don't cancel and delete it",
            ),
            (LIGHTS_ON, "灯不要关|the lights, don't turn them off"),
            (EMAIL, "don't send this: see you at five"),
            (SUBSCRIBE, "I no longer want the newsletter|I don't want to be subscribed any more"),
        ],
    );
}

#[test]
fn a_question_or_a_report_about_an_action_does_not_ask_for_it() {
    assert_verdict(
        "mentioned",
        &[
            (STAR, "did I star it?|I starred it yesterday|I unstarred it|show my starred repos"),
            (
                REFUND,
                "how do refunds work?|refund policy|my refund, where is it?|thanks for the refund|where is my order",
            ),
            (REFUND, "退款到账了吗|怎么退款|可以退款吗|退款进度|已经退款了|你帮我退款了吗"),
            (DELETE, "what happens if I delete it?|what if I want to delete it|Bob deleted it|我把文件删了"),
            (CANCEL, "I'm thinking about cancelling|remind me to cancel the order|can I cancel it?"),
            (
                REFUND,
                "I got my refund|skip the refund|confirm the refund went through|I need information on refunds|能退款不",
            ),
            (WATER, "did you water the garden"),
        ],
    );
}

#[test]
fn a_request_starts_its_skill_whatever_else_it_says() {
    assert_verdict(
        "starts",
        &[
            (
                REFUND,
                "can you refund order 12?|Can I get a refund?|no problem, refund it|No, refund it|refund please",
            ),
            (
                REFUND,
                "don't forget to refund it|I want a refund, not a replacement|refund order 5, not order 6",
            ),
            (REFUND, "it doesn't work and I need a refund|why was I charged twice? Refund one"),
            (REFUND, "别忘了给我退款|不要换货，我要退款|能帮我退款吗|你能把这单退了吗|东西坏了，申请退款"),
            (
                CANCEL,
                "I don't want this order any more|订单不要了|订错了，取消吧|I need order 7 cancelled|start a cancellation",
            ),
            (CANCEL, "don't delete the order, cancel it|cancel the order, I don't need it"),
            (
                DELETE,
                "delete the old log, don't delete the new one|delete the old log, keep the new one|删除别人的文件",
            ),
            (LIGHTS_ON, "the lights are off, turn them on|it's dark turn on the lights|开灯"),
            (DELETE, "delete the files I don't need|把不要的文件删了"),
            (REFUND, "process the refund|my refund please"),
            (UNFOLLOW, "stop following Dana|I don't want to follow him any more|不想关注他了"),
            (EMAIL, "email Ann this: don't cancel the meeting|tell Bob not to send it|发邮件问他什么时候到"),
            (
                "create_reminder: Creates a reminder.",
                "remind me to turn off the oven|remind me at 9: cancel the gym|提醒我不要忘记关灯",
            ),
            ("api_get_refund: Shop | Gets a refund's details.", "has my refund arrived?|退款到账了吗"),
        ],
    );
}

#[test]
fn a_skill_starts_only_for_a_verb_that_its_own_texts_use() {
    assert_verdict(
        "unasked",
        &[
            (WIPE, "locate the lost phone|tom's laptop|远程锁定丢失的手机|远程检修丢失的手机|丢失的手机"),
            (LOCK, "investigate tom's account lock|simulate account lock"),
            (WIPE, "laptop wipe instructions|tom's laptop wipe"),
            (LOCK, "张伟的账号冻结原因|调查张伟的账号锁定"),
            (VPN, "tom needs his vpn checked|review the vpn access|检测张伟的VPN"),
            ("order_supplies: Order office supplies", "return the office supplies|office supplies"),
            ("close_ticket: Close a ticket\nexamples: [mark 4 as resolved]", "mark 5 as urgent"),
            (REFUND, "it arrived broken"),
            (LIGHTS_ON, "太暗了"),
            ("block_user: Blocks a user.", "stop this guy from messaging me"),
        ],
    );
    assert_verdict(
        "may be opposite",
        &[
            (LOCK, "unsuspend the contractor's account|把张伟的账号解冻|取消冻结"),
            ("revoke_vpn: Revoke VPN access\nexamples: [cancel his vpn]", "恢复张伟的VPN权限"),
        ],
    );
    assert_verdict(
        "starts",
        &[
            (WIPE, "nuke the old tablet|please wipe it|远程抹掉王芳的平板|My phone was stolen!"),
            (LOCK, "suspend Ann|freeze the account|冻结王芳的账号"),
            ("close_ticket: Close a ticket\nexamples: [mark 4 as resolved]", "mark 5 as resolved"),
            ("create_refund: Create a refund", "please refund order 7"),
            ("create_ticket: Create a ticket", "open a ticket|I need a ticket for this"),
            ("scrubber: A tool that redacts text.", "redact this text"),
            ("irrigation: 给花园浇水。", "给草坪浇水"),
        ],
    );
}

#[test]
fn a_condition_a_postponement_or_a_reservation_holds_a_command_back() {
    assert_verdict(
        "deferred",
        &[
            (
                WIPE,
                "wipe tom's laptop, not yet though|wipe the laptop tomorrow if it isn't found|wipe it tomorrow",
            ),
            (WIPE, "wipe it when he gets back|wipe it, but ask Ann first|after the audit, wipe the laptop"),
            (VPN, "暂缓给张伟开通VPN|明天给张伟开通VPN|审批通过的话，给张伟开通VPN"),
        ],
    );
    assert_verdict("mentioned", &[(WIPE, "tom's laptop wiped yet|laptop already wiped")]);
    assert_verdict(
        "starts",
        &[
            (
                REFUND,
                "refund it if possible|it was broken when it arrived, refund it|I like it but it leaks, refund it",
            ),
            (CANCEL, "cancel the order for tomorrow|取消明天的订单"),
            ("book_room: Books a room.", "book a room tomorrow at 3pm"),
            (EMAIL, "tell Bob to call if he is late"),
            ("alert: Alerts you to a price.\nexamples: [alert me if gold falls]", "alert me when oil rises"),
        ],
    );
}

#[test]
fn what_someone_else_does_or_refuses_is_no_command() {
    assert_verdict("turned down", &[(REFUND, "赵先生不让退款|客户不同意退款")]);
    assert_verdict("unasked", &[(REFUND, "赵先生退了80元|赵先生退款80元|前台退了80元|财务不批退款")]);
    assert_verdict("starts", &[(REFUND, "给赵先生退款80元|帮赵先生退款"), (DELETE, "不常用的文件删掉")]);
}

#[test]
fn an_example_with_a_question_mark_added_is_no_longer_the_example() {
    let wipe = skill(WIPE);
    assert!(RequestedActions::of("Nuke device 88!").is_example_of(&wipe));
    for request in ["nuke device 88?", "远程抹掉丢失的手机？"] {
        assert!(!RequestedActions::of(request).is_example_of(&wipe), "{request}");
    }
}

#[test]
fn a_pronoun_must_stand_for_the_skills_own_object() {
    let action = SkillAction::of(&skill(CANCEL));
    for (request, turn, is_elsewhere) in [
        ("cancel it", "is my insurance still running?", true),
        ("cancel Ann's", "who has a gym pass?", true),
        ("取消吧", "我的保险还有效吗", true),
        ("cancel it", "where is order 7?", false),
        ("取消吧", "订单7到哪了", false),
        ("cancel order 7", "is my insurance still running?", false),
    ] {
        let found = RequestedActions::of(request).points_elsewhere(&action, &Context::parse(turn));
        assert_eq!(found, is_elsewhere, "{request}, after {turn}");
    }
}

#[test]
fn a_word_that_only_a_negative_has_holds_a_skill_back() {
    let wipe = &format!(
        "{WIPE}\nnegative_description: Not for locking a laptop, or for tablets. 不适用于定位设备。"
    );
    assert_verdict("not for", &[(wipe, "erase the tablet|lock the phone|远程定位丢失的手机")]);
    assert_verdict("starts", &[(wipe, "erase the laptop|the tablet is fine, erase the phone")]);
}

#[test]
fn each_word_of_a_command_is_the_skills_own_a_value_or_in_the_arguments() {
    let cancel =
        format!("{CANCEL}\ninput_schema: {{id: {{type: string, required: true}}, reason: {{type: string}}}}");
    let add = "list_add: Adds to the shopping list.\ninput_schema: {item: {type: string, required: true}}";
    let chase = "send_rent_reminder: Sends a reminder of overdue rent.";
    let none = json!({});
    for (summary, request, arguments, left) in [
        (WIPE, "wipe tom's laptop", &none, None),
        (WIPE, "it was left on a train, so wipe laptop 88", &none, None),
        (WIPE, "delete the photos on the phone", &none, Some("photos")),
        (WIPE, "wipe tom's laptop friday", &none, Some("friday")),
        (WIPE, "wipe the laptop with his approval", &none, Some("approval")),
        (VPN, "grant Dana vpn training", &none, Some("training")),
        ("deploy_prod: Deploys to production.", "deploy_prod logs", &none, Some("logs")),
        (&cancel, "cancel my duplicate order", &none, Some("duplicate")),
        (&cancel, "cancel my duplicate order", &json!({"id": "7", "reason": "Duplicate"}), None),
        (
            &cancel,
            "cancel the gift wrap on order 7",
            &json!({"id": "7", "reason": "gift wrap"}),
            Some("gift wrap"),
        ),
        (&cancel, "取消订单7的礼品包装", &json!({"id": "7", "reason": "礼品包装"}), Some("礼品包装")),
        (&cancel, "cancel Ann's Insurance", &json!({"id": "7", "reason": "Insurance"}), Some("Insurance")),
        (&cancel, "cancel Ann's Order Reminder", &json!({"id": "7", "reason": "reminder"}), Some("Reminder")),
        (&cancel, "cancel the Berlin order for Ann", &none, None),
        (chase, "send Alex a reminder about his timesheet", &none, Some("timesheet")),
        (REFUND, "process the refund for order 7", &none, None),
        (chase, "send Alex a reminder about his rent", &none, None),
        (add, "add oat milk to the shopping list", &none, Some("oat milk")),
        (add, "add oat milk to the shopping list", &json!({"item": "oat milk"}), None),
    ] {
        let skill = skill(summary);
        let found =
            RequestedActions::of(request).leftovers(&SkillWording::of(&skill), &SkillAction::of(&skill));
        assert_eq!(leftovers::outside(&found, &skill, arguments), left, "{request}, with {arguments}");
    }
}

#[test]
fn a_question_about_a_change_is_no_request_for_a_skill_that_declares_no_effects() {
    let enquiry = |summary, request| RequestedActions::of(request).enquiry(&SkillAction::of(&skill(summary)));
    assert!(enquiry(CANCEL, "why did you cancel my order?").is_some());
    assert_eq!(enquiry(CANCEL, "can you cancel my order?"), None);
    assert_eq!(enquiry("order_status: Shows an order.", "did my order ship?"), None);
}

#[test]
fn ranking_learns_which_of_two_opposites_is_asked_for() {
    let actions = [STAR, "unstar_repository: Unstar a repository", "list_stars: Lists stars."]
        .map(|it| SkillAction::of(&skill(it)));
    let (agrees, neutral, opposes) = (Agreement::Agrees, Agreement::Neutral, Agreement::Opposes);
    for (request, wanted) in [
        ("star it", [agrees, opposes, neutral]),
        ("remove the star", [opposes, agrees, neutral]),
        ("取消收藏", [opposes, agrees, neutral]),
        ("did I star it?", [neutral; 3]),
        ("star this one and unstar that one", [neutral; 3]),
    ] {
        assert_eq!(
            actions.each_ref().map(|action| RequestedActions::of(request).agreement(action)),
            wanted,
            "{request}"
        );
    }
}

#[test]
fn any_run_of_cues_and_marks_can_be_read() {
    let pieces = [
        "don't",
        "no",
        "not",
        ",",
        "?",
        ":",
        "\"",
        "'s",
        "n't",
        "'t",
        "turn",
        "off",
        "refund",
        "it",
        "and",
        "or",
        "but",
        "never mind",
        "remind",
        "saying",
        "is",
        "policy",
        "不",
        "别",
        "把",
        "了",
        "吗",
        "怎么",
        "退款",
        "算了",
        "猫",
        "İ",
        "/",
        "",
    ];
    let action = SkillAction::of(&skill(REFUND));
    // A fixed generator makes a failure repeatable.
    let mut state = 1_u64;
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize
    };
    for _ in 0..3000 {
        let request: String =
            (0..next() % 9).flat_map(|_| [pieces[next() % pieces.len()], ["", " "][next() % 2]]).collect();
        let (kept, dropped) = crate::words::prohibitions::split(&request);
        assert!(kept.len() + dropped.concat().len() <= request.len(), "{request}");
        if let Some(Objection::Opposite(words)) = RequestedActions::of(&request).conflict(&action) {
            assert!(!words.is_empty(), "{request}");
        }
    }
}
