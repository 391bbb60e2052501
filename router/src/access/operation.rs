//! The table of operations, with the roles that may use each and its further limits. A new method needs a line here.

use std::time::Duration;

use governor::clock::Clock;
use skillet_skill::{Code, Problem, Retry};

use super::{Caller, Role};

const AGENT: &[Role] = &[Role::Agent];
const PUBLISHER: &[Role] = &[Role::Publisher];
const EITHER: &[Role] = &[Role::Agent, Role::Publisher];
const APPROVER: &[Role] = &[Role::Approver, Role::Operator];
const AGENT_OR_APPROVER: &[Role] = &[Role::Agent, Role::Approver];
const OPERATOR: &[Role] = &[Role::Operator];

const OPERATIONS: &[Operation] = &[
    Operation("skillet.v1.Skills/Invoke", AGENT, Limit::Rate),
    Operation("skillet.v1.Skills/Route", EITHER, Limit::Rate),
    Operation("skillet.v1.Skills/Describe", EITHER, Limit::None),
    Operation("skillet.v1.Skills/ReadResource", EITHER, Limit::None),
    Operation("skillet.v1.Skills/GetInvocation", AGENT_OR_APPROVER, Limit::None),
    Operation("skillet.v1.Skills/ListInvocations", AGENT, Limit::None),
    Operation("skillet.v1.Skills/ReadOutput", AGENT_OR_APPROVER, Limit::None),
    Operation("skillet.v1.Skills/Confirm", AGENT_OR_APPROVER, Limit::None),
    Operation("skillet.v1.Skills/Cancel", AGENT_OR_APPROVER, Limit::None),
    Operation("skillet.v1.Skills/Decline", AGENT_OR_APPROVER, Limit::None),
    Operation("skillet.v1.Skills/GetRoute", EITHER, Limit::None),
    Operation("skillet.v1.Skills/LearnExample", AGENT, Limit::Rate),
    Operation("skillet.v1.Skills/ListLearned", AGENT, Limit::None),
    Operation("skillet.v1.Skills/ForgetExample", AGENT, Limit::None),
    Operation("skillet.v1.Files/Upload", AGENT, Limit::Rate),
    Operation("skillet.v1.Files/Download", AGENT, Limit::None),
    Operation("skillet.v1.Registry/ListSkills", EITHER, Limit::None),
    Operation("skillet.v1.Registry/Publish", PUBLISHER, Limit::None),
    Operation("skillet.v1.Registry/PublishTogether", PUBLISHER, Limit::None),
    Operation("skillet.v1.Registry/Release", PUBLISHER, Limit::None),
    Operation("skillet.v1.Registry/History", PUBLISHER, Limit::None),
    Operation("skillet.v1.Registry/Diff", PUBLISHER, Limit::None),
    Operation("skillet.v1.Registry/Stats", PUBLISHER, Limit::None),
    Operation("skillet.v1.Registry/GetPackage", PUBLISHER, Limit::None),
    Operation("skillet.v1.Registry/GetGoldenSet", PUBLISHER, Limit::AllSkills),
    Operation("skillet.v1.Registry/SetGoldenSet", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Registry/Export", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Registry/Import", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Tickets/ListTickets", APPROVER, Limit::None),
    Operation("skillet.v1.Tickets/GetTicket", APPROVER, Limit::None),
    Operation("skillet.v1.Tickets/ResolveTicket", APPROVER, Limit::None),
    Operation("skillet.v1.Tickets/ResolveTickets", APPROVER, Limit::None),
    Operation("skillet.v1.Settings/ListSettings", PUBLISHER, Limit::AllSkills),
    Operation("skillet.v1.Settings/ListSettingChanges", PUBLISHER, Limit::AllSkills),
    Operation("skillet.v1.Settings/SetSetting", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.OnceKeys/GetKey", OPERATOR, Limit::None),
    Operation("skillet.v1.OnceKeys/ReleaseKey", OPERATOR, Limit::None),
    Operation("skillet.v1.Fleet/ListPools", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Fleet/ListDeadLetters", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Fleet/DiscardDeadLetters", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Faults/InjectFault", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Faults/GetFault", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Faults/ListFaults", OPERATOR, Limit::AllSkills),
    Operation("skillet.v1.Faults/EndFault", OPERATOR, Limit::AllSkills),
];
/// The rule for a method that is missing above, so that such a method fails closed.
const UNLISTED: Operation = Operation("_OTHER", OPERATOR, Limit::AllSkills);

/// Something that a caller can ask for. Whichever API serves an operation, it is named after its gRPC method.
#[derive(Clone, Copy)]
pub(crate) struct Operation(&'static str, &'static [Role], Limit);

#[derive(Clone, Copy)]
enum Limit {
    None,
    /// The operation starts work, and counts against the caller's rate limit. Reads never do, so that a caller can
    /// always learn what became of a call.
    Rate,
    /// The operation cannot be narrowed to some skills, so the caller must have all of them in scope.
    AllSkills,
}

#[derive(Debug)]
pub(crate) enum Denial {
    Forbidden(Problem),
    RateLimited { problem: Problem, retry_after: Duration },
}

impl Operation {
    pub fn named(name: &str) -> Self {
        OPERATIONS.iter().copied().find(|operation| operation.name() == name).unwrap_or(UNLISTED)
    }

    /// The set of names is bounded, so a name can label a metric.
    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn admit(self, caller: &Caller) -> Result<(), Denial> {
        let Self(name, roles, limit) = self;
        let action = format!("use {}", name.trim_start_matches("skillet.v1."));
        caller.require_role(roles, &action).map_err(Denial::Forbidden)?;
        match limit {
            Limit::Rate => check_rate_limit(caller),
            Limit::AllSkills if !caller.scope.is_all() => {
                let why = "That needs a caller with no `skills` and `domains`.";
                Err(Denial::Forbidden(caller.denied(&action, why)))
            }
            Limit::AllSkills | Limit::None => Ok(()),
        }
    }
}

fn check_rate_limit(caller: &Caller) -> Result<(), Denial> {
    let Some(limiter) = &caller.rate_limiter else { return Ok(()) };
    limiter.check().map_err(|refusal| {
        let retry_after = refusal.wait_time_from(limiter.clock().now());
        let name = &caller.name;
        let message =
            format!("The caller `{name}` is over its rate limit, and this request was not looked at.");
        let fix = format!("Wait {} ms, and send the same request again.", retry_after.as_millis() + 1);
        let problem = Problem::new(Code::RATE_LIMITED, message, fix, Retry::SameId);
        Denial::RateLimited { problem, retry_after }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::test_caller;

    fn admit(caller: &Caller, method: &str) -> Result<(), Denial> {
        Operation::named(&format!("skillet.v1.{method}")).admit(caller)
    }

    #[test]
    fn each_role_has_its_own_operations_and_an_unlisted_one_needs_an_unrestricted_operator() {
        let methods =
            ["Skills/Invoke", "Registry/Publish", "Tickets/GetTicket", "Registry/Export", "New/Method"];
        for (settings, expected) in [
            ("roles: [agent]", [true, false, false, false, false]),
            ("roles: [publisher]", [false, true, false, false, false]),
            ("roles: [approver]", [false, false, true, false, false]),
            ("roles: [operator], skills: [pay]", [true, true, true, false, false]),
            ("roles: [operator]", [true; 5]),
        ] {
            let caller = test_caller("ann", settings);
            assert_eq!(methods.map(|method| admit(&caller, method).is_ok()), expected, "{settings}");
        }
    }

    #[test]
    fn a_caller_over_its_rate_limit_can_still_read_its_calls() {
        let caller = test_caller("ann", "roles: [agent], rate_limit: {per_second: 0.001, burst: 2}");
        admit(&caller, "Skills/Invoke").unwrap();
        admit(&caller, "Skills/Route").unwrap();
        assert!(matches!(admit(&caller, "Skills/Invoke"), Err(Denial::RateLimited { .. })));
        admit(&caller, "Skills/GetInvocation").unwrap();
    }
}
