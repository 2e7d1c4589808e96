namespace Etp;

/// <summary>The same as in src/formats/probes.rs, in the same order.</summary>
internal enum Observation
{
    OpensFile,
    WritesFile,
    ChecksPath,
    ListsFolder,
    ReadsVariable,
    ReadsAllVariables,
    ReadsResource,
    ListsResources,
    ReadsTranslation,
    ReflectsOnType,
    ScansAssembly,
    FindsType,
    DescribesAssembly,
    ReadsCode,
    ReadsLineNumbers,
    StartsProcess,
    MakesSocket,
    UsesSocket,
    LoadsAssembly,
    Borrows,
}
