from decisionlab.datasets import read_table
from decisionlab.studies.survey import read_personas, read_scenarios


def scenario(text):
    return read_scenarios(read_table(text.encode(), "file.csv"), "file.csv")[0]


def test_a_scenario_s_columns_need_no_prefix():
    row = "1,Alpha,owned,aligned,high\n"
    bare = scenario(f"id,token_kind,owner_status,peer_alignment,Price\n{row}")
    assert bare == scenario(f"id,ctx_token_kind,ctx_owner_status,ctx_peer_alignment,ctx_price\n{row}")
    assert (bare["ctx_price"], "ctx_id" in bare) == ("high", False)


def test_a_simulation_s_own_values_are_not_told_to_the_model():
    state = scenario("tick,token_kind,owner_status,peer_alignment,value,ctx_price\n1,Alpha,owned,aligned,7,high\n")
    assert ("ctx_price" in state, "ctx_value" in state, "ctx_tick" in state) == (True, False, False)


def test_a_lone_persona_is_one_persona():
    assert read_personas(b'{"name": "miser", "description": "Thrifty"}', "p.json") == {
        "miser": {"description": "Thrifty"}
    }
