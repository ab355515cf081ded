from support.manual import follow, section
from support.model import call


def test_the_tutorial_can_be_followed_from_top_to_bottom(site, model):
    model.says(call("write_file", path="draft.md", content="Good day, world."))
    assert "Good day, world." in follow(site, section("tutorial.md"))
