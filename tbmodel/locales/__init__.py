"""The gettext catalogs and their runtime. `python -m tbmodel.locales [CODE]` updates the `.po` files."""
