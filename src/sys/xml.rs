//! XML as a small tree. Two documents that differ only in comments, indentation, quoting, the order of attributes,
//! line endings or encoding give equal trees.

use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};

/// Keeps the recursion of comparing and dropping a tree within the stack.
const DEPTH_LIMIT: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Element {
    /// Without a namespace prefix.
    pub name: String,
    /// Sorted by name.
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// Its own text, unescaped. Empty if it only indents the children.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed XML at line {line}: {problem}")]
pub struct XmlError {
    line: usize,
    problem: String,
}

type Fault = Box<dyn std::error::Error>;

impl Element {
    pub fn parse(bytes: &[u8]) -> Result<Self, XmlError> {
        let (text, _, undecodable) = encoding_rs::UTF_8.decode(bytes);
        let text = text.replace("\r\n", "\n");
        let error = |at: usize, problem: String| XmlError {
            line: text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1,
            problem,
        };
        if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| undecodable) {
            return Err(error(at, "the text is neither UTF-8 nor UTF-16".to_owned()));
        }
        let mut reader = Reader::from_str(&text);
        reader.config_mut().expand_empty_elements = true;
        read_root(&mut reader).map_err(|fault| error(reader.buffer_position() as usize, fault.to_string()))
    }

    /// Whether it has this name, in any letter case.
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// The name may be in any letter case.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.is(name))
    }

    /// This element and all below it, in document order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(next.children.iter().rev())))
    }

    fn open(start: &BytesStart) -> Result<Self, Fault> {
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            let attribute = attribute?;
            attributes.push((attribute.key.as_ref().to_owned(), unescape(&attribute.value)?.into_owned()));
        }
        attributes.sort();
        Ok(Self { name: start.local_name().as_ref().to_owned(), attributes, ..Self::default() })
    }
}

fn read_root(reader: &mut Reader<&[u8]>) -> Result<Element, Fault> {
    let mut current = Element::default();
    let mut parents = Vec::new();
    loop {
        match reader.read_event()? {
            Event::Start(_) if parents.len() == DEPTH_LIMIT => return Err("elements are nested too deeply".into()),
            Event::Start(start) => parents.push(std::mem::replace(&mut current, Element::open(&start)?)),
            Event::End(_) => {
                let mut closed = std::mem::replace(&mut current, parents.pop().ok_or("an end tag has no start")?);
                if !closed.children.is_empty() && closed.text.trim().is_empty() {
                    closed.text.clear();
                }
                current.children.push(closed);
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(name) => current.text.push_str(&unescape(&format!("&{};", &*name))?),
            Event::Eof if !parents.is_empty() => return Err(format!("<{}> is not closed", current.name).into()),
            Event::Eof => break,
            _ => {}
        }
    }
    match current.children.pop() {
        Some(root) if current.children.is_empty() && current.text.trim().is_empty() => Ok(root),
        _ => Err("expected one root element".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_layout_and_encoding_leave_the_tree_alone() {
        let clean = Element::parse("<P><I a=\"1\" b=\"&lt;\"/><V>é &amp; e</V></P>".as_bytes()).unwrap();
        let saved = "\u{feff}<?xml version='1.0' encoding='utf-16'?>\r\n<P>\r\n\t<!-- why -->\r\n\
                     <I b='&#60;' a='1'></I>\r\n<V>é <![CDATA[&]]> e</V>\r\n</P>\r\n";
        let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(Element::parse(&wide), Ok(clean.clone()));
        assert_eq!(clean.child("v").unwrap().text, "é & e");
        assert_eq!(clean.children[0].attribute("B"), Some("<"));
        assert_eq!(clean.descendants().map(|element| element.name.as_str()).collect::<String>(), "PIV");
    }

    #[test]
    fn white_space_in_a_value_counts() {
        assert_ne!(Element::parse(b"<v> </v>"), Element::parse(b"<v></v>"));
    }

    #[test]
    fn malformed_documents_are_refused_with_a_line() {
        let deep = format!("\n{}", "<a>".repeat(100_000));
        let bad: [&[u8]; 8] = [
            b"\n",
            b"<a>\n<b></a>",
            b"<a>\n<b/>",
            b"<a/>\n<b/>",
            b"<a>\n&nope;</a>",
            b"\n<a b='1' b='2'/>",
            b"<a>\n\xe9</a>",
            deep.as_bytes(),
        ];
        for bytes in bad {
            assert_eq!(Element::parse(bytes).unwrap_err().line, 2, "{:.20}", String::from_utf8_lossy(bytes));
        }
    }
}
