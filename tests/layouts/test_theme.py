from jouletrace.layouts.theme import system_colours


def test_policies_the_studys_systems_and_a_users_own_all_differ_in_colour():
    systems = ["linux_default", "linux_tuned", "ebbrt_tuned", "ebbrt_poll", "busy_poll", "mine"]
    systems += ["performance", "ondemand", "nmap", "nmap-simple", "carb", "metronome"]
    colours = system_colours(systems)
    assert len(set(colours.values())) == len(systems)
    assert system_colours(["nmap"])["nmap"] == colours["nmap"]
