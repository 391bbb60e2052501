"""The Python adapters, each in its real framework with a scripted model."""

import json
from uuid import uuid4

import agents
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from skillet_client import AsyncClient, Client, SkilletError, langgraph, openai_agents

agents.set_tracing_disabled(True)


def output_in(text):
    return json.loads(next(line for line in text.splitlines() if line.startswith("{")))


@pytest.fixture
def session(router):
    with Client(router) as client:
        yield client.session(str(uuid4()))


def graph_of(script, run_tools, **tool_node):
    """The model makes the next call of the script in each turn, under an id that recurs, as some servers' ids do."""

    def model(state):
        turn = sum(isinstance(message, AIMessage) for message in state["messages"])
        calls = [
            {"id": "call_0", "name": name, "args": arguments} for name, arguments in script[turn : turn + 1]
        ]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    graph = StateGraph(MessagesState).add_node("model", model).add_node("tools", run_tools, **tool_node)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer=InMemorySaver()), {"configurable": {"thread_id": "1"}}


def answers(state):
    return [message for message in state["messages"] if message.type == "tool"]


def test_langgraph_shows_a_mistake_repairs_arguments_and_tells_turns_apart(session):
    asked = [HumanMessage("pay an invoice")]
    payment = ("pay", {"payee": "Ann", "amount": "5", "config": 1})
    graph, thread = graph_of([("pay", {}), payment, payment], ToolNode(langgraph.tools_for(session, asked)))
    mistake, first, second = answers(graph.invoke({"messages": asked}, thread))
    assert mistake.status == "error" and mistake.content.startswith("PARAM_MISSING | ")
    assert output_in(first.content)["arguments"]["amount"] == 5
    assert output_in(first.content)["nonce"] != output_in(second.content)["nonce"]


@pytest.mark.parametrize("recovery", ["retry", "resume"])
def test_langgraph_runs_a_node_again_and_pays_once(session, recovery):
    tools, nonces = ToolNode(langgraph.tools_for(session, "pay an invoice")), []

    def crash_once(state, config):
        update = tools.invoke(state, config)
        nonces.append(output_in(update["messages"][0].content)["nonce"])
        if len(nonces) == 1:
            raise ConnectionError
        return update

    policy = {"retry_policy": RetryPolicy(initial_interval=0, jitter=False)} if recovery == "retry" else {}
    graph, thread = graph_of([("pay", {"payee": "Ann"})], crash_once, **policy)
    if recovery == "resume":
        with pytest.raises(ConnectionError):
            graph.invoke({"messages": ["pay"]}, thread)
    graph.invoke(None if recovery == "resume" else {"messages": ["pay"]}, thread)
    assert len(nonces) == 2 and nonces[0] == nonces[1]


@pytest.mark.parametrize(("reply", "said"), [(True, '"nonce"'), ("no", "declined")])
def test_langgraph_interrupts_for_a_confirmation(session, reply, said):
    tools = ToolNode(langgraph.tools_for(session, "wire money abroad", interrupts=True))
    graph, thread = graph_of([("pay_checked", {"payee": "Ann"})], tools)
    [question] = graph.invoke({"messages": ["pay"]}, thread)["__interrupt__"]
    assert question.value["arguments_json"] == '{"payee":"Ann"}'
    assert said in answers(graph.invoke(Command(resume=reply), thread))[0].content


class ScriptedModel(agents.Model):
    def __init__(self, *calls):
        self.calls, self.tools = calls, []

    async def get_response(self, system_instructions, input, model_settings, tools, *more, **options):
        self.tools = tools
        turn = sum(item.get("type") == "function_call_output" for item in input)
        text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
        done = ResponseOutputMessage(
            id="m", type="message", role="assistant", status="completed", content=[text]
        )
        return agents.ModelResponse([[*self.calls, done][turn]], agents.Usage(), None)

    def stream_response(self, *arguments, **options):
        raise NotImplementedError


def function_call(name, arguments):
    return ResponseFunctionToolCall(
        type="function_call", call_id=f"call_{uuid4().hex}", name=name, arguments=arguments
    )


async def outputs_of(agent):
    result = await agents.Runner.run(agent, "pay")
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


@pytest.mark.anyio
async def test_the_agents_sdk_repeats_a_run_and_pays_once(router):
    model = ScriptedModel(
        function_call("pay_checked", "{}"),
        function_call("pay_checked", '{"payee": "Ann", "amount": 1180591620717411303425}'),
    )
    asked = []
    async with AsyncClient(router) as client:
        tools = await openai_agents.tools_for(
            client, "wire money abroad", confirm=lambda it: not asked.append(it)
        )
        agent = agents.Agent("clerk", model=model, tools=tools)
        (mistake, paid), (_, again) = await outputs_of(agent), await outputs_of(agent)
    assert model.tools[0].name == "pay_checked" and mistake.startswith("PARAM_MISSING | ")
    assert output_in(paid)["arguments"]["amount"] == 2**70 + 1
    assert output_in(again) == output_in(paid) and len(asked) == 1


@pytest.mark.anyio
async def test_the_agents_sdk_does_not_show_the_model_a_refusal_that_is_not_its_fault(guarded):
    server, tokens = guarded
    async with AsyncClient(server, token=tokens["paced_twice"], patience=0) as client:
        tools = await openai_agents.tools_for(client, "pay an invoice")
        model = ScriptedModel(*(function_call("pay", '{"payee": "Ann"}') for _ in range(3)))
        with pytest.raises(agents.UserError) as ended:
            await outputs_of(agents.Agent("clerk", model=model, tools=tools))
    assert isinstance(ended.value.__cause__, SkilletError)
