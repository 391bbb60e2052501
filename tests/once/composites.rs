//! Keys of the skills that a composite calls.

use super::*;

fn calling(step: &str, skill: &str) -> String {
    format!(
        "{{name: {step}, type: skill, config: {{skill: {skill}, arguments: {{order: '{{{{ input.order }}}}'}}}}}}"
    )
}

#[tokio::test]
async fn a_step_shares_its_key_with_direct_calls_and_no_fallback_pays_in_its_place() {
    let shop = shop();
    let outer = format!("execution: {{steps: [{}]}}", calling("money", "refund"));
    let skills = [
        ("refund", &*refund(&shop, "")),
        ("by_hand", &paying(&shop, "effects: irreversible")),
        ("outer", &outer),
        ("stubborn", &format!("{outer}\nfallback: [{{type: degrade, action: by_hand}}]")),
    ];
    let Fleet { api, .. } = &Fleet::start(&shop, &skills, &[]).await;
    assert_eq!(api.invoke(order("outer", "refused", "429")).await.state(), State::Failed);
    let paid = api.invoke(order("outer", "paid", "429")).await;
    assert!(paid.once_keys[0].kept && paid.once_keys[0].step == "money", "{paid:?}");
    assert_eq!(
        (held(&api.invoke(order("refund", "direct", "429")).await), payments(&shop, "429")),
        ("done", 2)
    );

    api.invoke(order("refund", "first", "1")).await.output();
    for skill in ["outer", "stubborn"] {
        let told = api.invoke(order(skill, skill, "1")).await;
        assert_eq!((told.state(), told.problem().code.as_str()), (State::Failed, "ALREADY_DONE"));
        assert!(!told.once_keys[0].kept);
        assert_eq!(told.already_done.unwrap().first.unwrap().request_id, "first");
    }
    let stranger =
        v1::InvokeRequest { subject: Some("customer-8".into()), ..order("outer", "stranger", "1") };
    let held = api.invoke(stranger).await.already_done.unwrap();
    assert_eq!((held.state.as_str(), held.first), ("done", None));
    assert_eq!(payments(&shop, "1"), 1);
}

#[test]
fn two_steps_of_one_call_do_not_both_get_a_key() {
    let shop = shop();
    let both = format!("{}, {}", calling("one", "refund"), calling("two", "refund"));
    let folder = SkillDir::with(&[
        ("refund", &refund(&shop, "")),
        ("series", &format!("execution: {{steps: [{both}]}}")),
        (
            "together",
            &format!("execution: {{steps: [{{name: both, type: parallel, config: {{steps: [{both}]}}}}]}}"),
        ),
    ]);
    for skill in ["series", "together"] {
        let flags = [&shop.grant()[..], &["--skills", folder.root()]].concat();
        let told = folder.run(1, skill, json!({"order": skill}), &flags);
        assert_eq!(
            told["steps"].as_array().unwrap().last().unwrap()["problem"]["code"],
            "ALREADY_DONE",
            "{told}"
        );
        assert_eq!(payments(&shop, skill), 1);
    }
}

#[test]
fn test_cases_with_the_same_key_do_not_collide() {
    let folder = SkillDir::with(&[("refund", &format!("effects: irreversible\n{ONCE}"))]);
    let case =
        |name| format!("  - {{name: {name}, arguments: {{order: 1}}, expect: {{state: succeeded}}}}\n");
    folder.write("refund/cases.yaml", format!("cases:\n{}{}", case("one"), case("two")));
    Output::of(&mut skillet(&["test", folder.root(), "--json"])).json(0);
}

#[tokio::test]
async fn naming_an_old_composite_does_not_go_round_the_key_of_a_step() {
    let shop = shop();
    let skills = [("refund", &*refund(&shop, "")), ("outer", &paying(&shop, "effects: irreversible"))];
    let Fleet { api, .. } = &Fleet::start(&shop, &skills, &[]).await;
    let keyed = format!("execution: {{steps: [{}]}}", calling("money", "refund"));
    let folder = SkillDir::with(&[("outer", &keyed)]);
    folder.write("outer/skill.yaml", guests::manifest("outer", "2.0.0", &keyed));
    api.force_publish(text(&folder.0.path().join("outer"))).json(0);

    assert!(api.invoke(order("outer", "live", "1")).await.once_keys[0].kept);
    let named = api.invoke(order("outer@1.0.0", "old", "1")).await;
    assert_eq!((named.state(), payments(&shop, "1")), (State::Rejected, 1));
    assert!(named.problem().message.contains("lacks a `once` key"), "{named:?}");
}
