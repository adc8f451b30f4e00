//! Keeps the passwords, tokens and keys in a command out of what is stored and shown.

mod names;
mod search;

use std::collections::BTreeMap;

use search::{Word, letters, secrets_in, split};

const MASK: &str = "***";
/// A shorter value would be found in any output by chance.
const MIN_ECHO_CHARACTERS: usize = 4;

fn found_in(words: &[Word]) -> Vec<Word> {
    let mut found = Vec::new();
    secrets_in(words, 0, &mut found);
    found
}

/// The quotes in and around a value stay, so the command keeps its form.
fn replaced(text: &str, values: &[Word], mask_of: impl Fn(&Word) -> Option<String>) -> String {
    let mut cuts = BTreeMap::new();
    for (value, mut mask) in values.iter().filter_map(|value| Some((value, mask_of(value)?))) {
        for (_, at) in value {
            cuts.entry(at.start).or_insert((at.end, std::mem::take(&mut mask)));
        }
    }
    let (mut out, mut kept_from) = (String::new(), 0);
    for (start, (end, mask)) in cuts {
        out += &text[kept_from..start.max(kept_from)];
        out += &mask;
        kept_from = kept_from.max(end);
    }
    out + &text[kept_from..]
}

/// A program and its arguments, with each secret value as `***`.
pub(crate) fn masked_words(words: &[String]) -> Vec<String> {
    let mut end = 0;
    let spelt = |word: &String| {
        end += word.len() + 1;
        letters(word, end - word.len() - 1)
    };
    let found = found_in(&words.iter().map(spelt).collect::<Vec<_>>());
    if found.is_empty() {
        return words.into();
    }
    replaced(&words.join("\0"), &found, |_| Some(MASK.into())).split('\0').map(String::from).collect()
}

/// The secret values of some commands, to be masked wherever they turn up.
#[derive(Debug, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of_words(words: &[String]) -> Self {
        Self::among(found_in(&words.iter().map(|word| letters(word, 0)).collect::<Vec<_>>()))
    }

    /// Each line is in the shell's language.
    pub fn of_lines<'l>(lines: impl IntoIterator<Item = &'l str>) -> Self {
        Self::among(lines.into_iter().flat_map(|line| found_in(&split(&letters(line, 0)))).collect())
    }

    fn among(found: Vec<Word>) -> Self {
        let mut values = Vec::new();
        for value in found.iter().map(|value| search::text(value)) {
            if !values.contains(&value) {
                values.push(value);
            }
        }
        Self(values)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Different values get different masks, so variants that differ in nothing else stay apart.
    fn mask(index: usize) -> String {
        if index == 0 { MASK.into() } else { format!("{MASK}{}", index + 1) }
    }

    /// Masks them where an option or a variable names them.
    pub fn mask_command(&self, line: &str) -> String {
        if self.is_empty() {
            return line.into();
        }
        let index_of = |value: &Word| self.0.iter().position(|own| *own == search::text(value));
        replaced(line, &found_in(&split(&letters(line, 0))), |value| index_of(value).map(Self::mask))
    }

    /// Also masks them where they stand alone, as a program may print them.
    pub fn mask_output(&self, text: &str) -> String {
        let mut text = self.mask_command(text);
        for (index, value) in
            self.0.iter().enumerate().filter(|(_, value)| value.len() >= MIN_ECHO_CHARACTERS)
        {
            let stands_alone = |at: &usize| {
                !text[..*at].ends_with(char::is_alphanumeric)
                    && !text[at + value.len()..].starts_with(char::is_alphanumeric)
            };
            let places = text.match_indices(value.as_str()).map(|(at, _)| at).filter(stands_alone);
            let echoes: Vec<Word> = places.map(|at| letters(value, at)).collect();
            text = replaced(&text, &echoes, |_| Some(Self::mask(index)));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn masked(line: &str) -> String {
        Secrets::of_lines([line]).mask_command(line)
    }

    #[test]
    fn a_named_secret_is_masked_however_it_is_spelt() {
        for form in [
            "./a --password=% 5",
            "./a --api-key % 5",
            "./a -token % --n 2",
            "./a --key=%",
            "./a --dbPassword '%'",
            "TOKEN=% ./a 5",
            "env AWS_SECRET_ACCESS_KEY=\"%\" ./a",
            "PGPASSWORD=% psql; echo",
            "cc -DAPI_KEY=% a.c",
            "./a --set=db.password=%",
            "sh -c 'GITHUB_TOKEN=% ./a | tee log'",
            "sh -c \"sh -c './a --secret % 5'\"",
            "./a postgres://ada:%@host:5432/db",
            "./a 'https://host/x?n=1&access_token=%&m=2'",
            "./a 'Server=h;Pwd=%;Port=1'",
            "./a -H 'Authorization: Bearer %' 5",
            "./a '{\"password\":\"%\",\"n\":1}'",
            "# don't\n./a --passphrase \\\n% 5",
        ] {
            let line = form.replace('%', "hunter2");
            assert_eq!(masked(&line), form.replace('%', MASK));
            let words = |line: &str| shlex::split(line).unwrap();
            if !line.contains(" psql;") {
                assert_eq!(masked_words(&words(&line)), words(&form.replace('%', MASK)));
            }
        }
    }

    #[test]
    fn other_arguments_are_left_as_they_are() {
        for line in [
            "./a --keep all --monkey banana --tokens-per-batch 32 --max-tokens 40960 --tokenizer bpe",
            "sort --key=2,3n --key 1 --sort-key name --keys 100000 --key-size 20480 --key-distribution zipf",
            "./a --password-file secrets.txt --no-password input --pass 2 --passes all --bypass cache",
            "PWD=/tmp ./secret key token.c http://host:80/a@b ssh://git@host/x --password --verbose",
            "./a --password=$PASSWORD --token \"${TOKEN}\" --key {size}",
        ] {
            assert_eq!(masked(line), line);
        }
    }

    #[test]
    fn an_output_loses_the_values_and_nothing_else() {
        let secrets = Secrets::of_lines(["./a --password=abc --token swordfish"]);
        let output = "./a --password=abc\nabc key=12345 swordfish, swordfishes";
        assert_eq!(secrets.mask_output(output), "./a --password=***\nabc key=12345 ***2, swordfishes");
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn no_part_of_a_password_survives_any_quoting(password in "Q[QZé '\"\\\\;&=:@#$]{0,8}Z", depth in 0..4, is_joined: bool) {
            let option = if is_joined { vec![format!("--password={password}")] } else { vec!["--password".into(), password] };
            let mut words = [vec!["./a".into()], option, vec!["last".into()]].concat();
            for _ in 0..depth {
                words = vec!["sh".into(), "-c".into(), shlex::try_join(words.iter().map(String::as_str)).unwrap()];
            }
            let shown = masked_words(&words);
            prop_assert!(!shown.concat().contains(['Q', 'Z', 'é']) && shown.concat().contains("last"), "{:?}", shown);
            prop_assert_eq!(shown.len(), words.len());
        }

        #[test]
        fn any_text_is_taken(line in "(--key|token|[=: '\"\\\\é@{,]|://|abcde){0,16}") {
            let masked = Secrets::of_lines([&*line]).mask_output(&line);
            prop_assert!(masked == line || masked.contains(MASK));
        }
    }
}
