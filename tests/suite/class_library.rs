//! Keeps src/libraries/interfaces.txt equal to what the SDK's reference assemblies declare.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
};

use etp::{
    carrier::ecma::{Image, Metadata, Table, Token, Type},
    msbuild::Dotnet,
};
use walkdir::WalkDir;

const LIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/libraries/interfaces.txt");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test suite class_library";

/// Whoever takes one of these also finds members by convention or by name.
const REFLECTIVE_NAMESPACES: &[&str] = &["System.Runtime.InteropServices", "System.Dynamic", "System.Reflection"];

/// The flags of a public interface, and the bits that tell visibility and kind.
const PUBLIC_INTERFACE: u32 = 0x21;
const VISIBILITY_AND_KIND: u32 = 0x27;

/// Interfaces that differ only in arity are one.
#[derive(Default)]
struct Interface {
    bases: BTreeSet<String>,
    members: BTreeSet<String>,
}

#[test]
fn the_list_of_interfaces_holds_all_that_the_sdk_declares() {
    let declared = declared_by_sdk();
    if env::var_os("UPDATE_DOCS").is_some() {
        let line = |(name, members): (&String, &BTreeSet<String>)| {
            let words: Vec<&str> = std::iter::once(name).chain(members).map(String::as_str).collect();
            words.join(" ") + "\n"
        };
        fs::write(LIST, String::from_iter(declared.iter().map(line))).unwrap();
    }
    let list = fs::read_to_string(LIST).unwrap();
    assert!(list.contains("System.Xml.Serialization.IXmlSerializable GetSchema ReadXml WriteXml"));
    for line in list.lines() {
        let mut words = line.split(' ').map(str::to_owned);
        let name = words.next().unwrap();
        let listed: BTreeSet<String> = words.collect();
        let is_whole = declared.get(&name).is_none_or(|members| members.is_subset(&listed));
        assert!(is_whole, "{name} has gained members; run `{REGENERATE}`");
    }
}

fn declared_by_sdk() -> BTreeMap<String, BTreeSet<String>> {
    let sdk = Dotnet::locate().unwrap().sdk(env!("CARGO_MANIFEST_DIR").into()).unwrap();
    let mut interfaces = BTreeMap::new();
    for file in WalkDir::new(sdk.dotnet_root().join("packs/Microsoft.NETCore.App.Ref")) {
        let path = file.unwrap().into_path();
        let is_reference = path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("ref"));
        if is_reference && path.extension().is_some_and(|extension| extension == "dll") {
            let bytes = fs::read(path).unwrap();
            read_interfaces(&Image::parse(&bytes).unwrap().unwrap().metadata, &mut interfaces);
        }
    }
    assert!(interfaces.len() > 100, "the SDK has no reference assemblies");
    let mut declared = BTreeMap::new();
    for (name, interface) in &interfaces {
        if name.starts_with("System.") && !REFLECTIVE_NAMESPACES.iter().any(|start| name.starts_with(start)) {
            // The compiler lists every base, also those that are inherited through another.
            let inherited = interface.bases.iter().filter_map(|base| interfaces.get(base));
            let members = inherited.chain([interface]).flat_map(|part| part.members.iter().cloned());
            declared.insert(name.clone(), members.collect());
        }
    }
    declared
}

fn read_interfaces(metadata: &Metadata, interfaces: &mut BTreeMap<String, Interface>) {
    let is_interface = |token| metadata.row(token).unwrap().number(0) & VISIBILITY_AND_KIND == PUBLIC_INTERFACE;
    for ty in metadata.rows(Table::TypeDef).filter(|ty| is_interface(ty.token)) {
        let interface = interfaces.entry(full_name(metadata, ty.token)).or_default();
        for method in ty.run(5).unwrap() {
            let method = metadata.row(Table::MethodDef.row(method)).unwrap();
            interface.members.extend(source_name(&method.string(3).unwrap()));
        }
    }
    for link in metadata.rows(Table::InterfaceImpl) {
        let owner = link.target(0).unwrap();
        if is_interface(owner) {
            let base = full_name(metadata, link.target(1).unwrap());
            interfaces.entry(full_name(metadata, owner)).or_default().bases.insert(base);
        }
    }
}

/// Without the arity.
fn full_name(metadata: &Metadata, token: Token) -> String {
    let row = metadata.row(token).unwrap();
    if token.table == Table::TypeSpec {
        let Type::Named(generic, _) = Type::parse(row.blob(0).unwrap()).unwrap() else { panic!("a base has no name") };
        return full_name(metadata, generic);
    }
    let (name, namespace) = (row.string(1).unwrap(), row.string(2).unwrap());
    format!("{namespace}.{}", name.split('`').next().unwrap())
}

/// The name that C# declares the method under. Operators are left out: they run wherever their type is used.
fn source_name(method: &str) -> Option<String> {
    if method.starts_with("op_") || method.contains('.') {
        return None;
    }
    let accessed = ["get_", "set_", "add_", "remove_"].iter().find_map(|prefix| method.strip_prefix(prefix));
    Some(if accessed == Some("Item") { "this[]" } else { accessed.unwrap_or(method) }.to_owned())
}
