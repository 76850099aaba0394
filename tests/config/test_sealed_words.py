from warden.config import sealed_words


def test_ids_and_texts_are_masked_and_figures_are_not(monkeypatch):
    monkeypatch.setattr(sealed_words, "_runs", set())
    text = 'We owe "Acme" for the third floor,\nand the rent for May is late too'
    sealed_words.keep_sealed(["T-1042", "500", "pass", "0.85", text])
    said = f"pass: 500 rows, 0.85; missed T-1042, T-10421; {text!r}; ...for May is late too"
    masked = "pass: 500 rows, 0.85; missed (sealed), T-10421; '(sealed)'; ...(sealed)"
    assert sealed_words.without_sealed(said) == masked
