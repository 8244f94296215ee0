package spirv

// This file has the numbers of the SPIR-V specification that modules use, under its names.

type opcode uint16

const (
	opName                      opcode = 5
	opExtension                 opcode = 10
	opExtInstImport             opcode = 11
	opExtInst                   opcode = 12
	opMemoryModel               opcode = 14
	opEntryPoint                opcode = 15
	opExecutionMode             opcode = 16
	opCapability                opcode = 17
	opTypeVoid                  opcode = 19
	opTypeBool                  opcode = 20
	opTypeInt                   opcode = 21
	opTypeFloat                 opcode = 22
	opTypeVector                opcode = 23
	opTypeArray                 opcode = 28
	opTypeStruct                opcode = 30
	opTypePointer               opcode = 32
	opTypeFunction              opcode = 33
	opConstantTrue              opcode = 41
	opConstantFalse             opcode = 42
	opConstantNull              opcode = 46
	opConstant                  opcode = 43
	opSpecConstant              opcode = 50
	opSpecConstantComposite     opcode = 51
	opSpecConstantOp            opcode = 52
	opFunction                  opcode = 54
	opFunctionParameter         opcode = 55
	opFunctionEnd               opcode = 56
	opFunctionCall              opcode = 57
	opVariable                  opcode = 59
	opLoad                      opcode = 61
	opStore                     opcode = 62
	opAccessChain               opcode = 65
	opDecorate                  opcode = 71
	opMemberDecorate            opcode = 72
	opCompositeConstruct        opcode = 80
	opCompositeExtract          opcode = 81
	opCompositeInsert           opcode = 82
	opConvertFToU               opcode = 109
	opConvertFToS               opcode = 110
	opConvertSToF               opcode = 111
	opConvertUToF               opcode = 112
	opUConvert                  opcode = 113
	opSConvert                  opcode = 114
	opFConvert                  opcode = 115
	opConvertUToPtr             opcode = 120
	opBitcast                   opcode = 124
	opFNegate                   opcode = 127
	opIAdd                      opcode = 128
	opFAdd                      opcode = 129
	opISub                      opcode = 130
	opFSub                      opcode = 131
	opIMul                      opcode = 132
	opFMul                      opcode = 133
	opUDiv                      opcode = 134
	opFDiv                      opcode = 136
	opUMod                      opcode = 137
	opUMulExtended              opcode = 151
	opSMulExtended              opcode = 152
	opLogicalEqual              opcode = 164
	opLogicalNotEqual           opcode = 165
	opLogicalOr                 opcode = 166
	opLogicalAnd                opcode = 167
	opLogicalNot                opcode = 168
	opSelect                    opcode = 169
	opIEqual                    opcode = 170
	opINotEqual                 opcode = 171
	opULessThan                 opcode = 176
	opSLessThan                 opcode = 177
	opULessThanEqual            opcode = 178
	opSLessThanEqual            opcode = 179
	opFOrdEqual                 opcode = 180
	opFUnordNotEqual            opcode = 183
	opFOrdLessThan              opcode = 184
	opFOrdLessThanEqual         opcode = 188
	opShiftRightLogical         opcode = 194
	opShiftRightArithmetic      opcode = 195
	opShiftLeftLogical          opcode = 196
	opBitwiseOr                 opcode = 197
	opBitwiseXor                opcode = 198
	opBitwiseAnd                opcode = 199
	opBitFieldInsert            opcode = 201
	opBitFieldSExtract          opcode = 202
	opBitReverse                opcode = 204
	opBitCount                  opcode = 205
	opControlBarrier            opcode = 224
	opMemoryBarrier             opcode = 225
	opAtomicLoad                opcode = 227
	opAtomicStore               opcode = 228
	opAtomicExchange            opcode = 229
	opAtomicCompareExchange     opcode = 230
	opAtomicIAdd                opcode = 234
	opAtomicSMin                opcode = 236
	opAtomicUMin                opcode = 237
	opAtomicSMax                opcode = 238
	opAtomicUMax                opcode = 239
	opAtomicAnd                 opcode = 240
	opAtomicOr                  opcode = 241
	opAtomicXor                 opcode = 242
	opLoopMerge                 opcode = 246
	opSelectionMerge            opcode = 247
	opLabel                     opcode = 248
	opBranch                    opcode = 249
	opBranchConditional         opcode = 250
	opSwitch                    opcode = 251
	opReturn                    opcode = 253
	opReturnValue               opcode = 254
	opGroupNonUniformBallot     opcode = 339
	opGroupNonUniformShuffle    opcode = 345
	opGroupNonUniformShuffleXor opcode = 346
	opTypeCooperativeMatrix     opcode = 4456
	opCooperativeMatrixLoad     opcode = 4457
	opCooperativeMatrixMulAdd   opcode = 4459
	opAtomicFAdd                opcode = 6035
)

const (
	capShader                                   = 1
	capFloat16                                  = 9
	capFloat64                                  = 10
	capInt64                                    = 11
	capInt64Atomics                             = 12
	capInt16                                    = 22
	capInt8                                     = 39
	capGroupNonUniform                          = 61
	capGroupNonUniformBallot                    = 64
	capGroupNonUniformShuffle                   = 65
	capWorkgroupMemoryExplicitLayout            = 4428
	capWorkgroupMemoryExplicitLayout8BitAccess  = 4429
	capWorkgroupMemoryExplicitLayout16BitAccess = 4430
	capStorageBuffer16BitAccess                 = 4433
	capStorageBuffer8BitAccess                  = 4448
	capDenormPreserve                           = 4464
	capSignedZeroInfNanPreserve                 = 4466
	capRoundingModeRTE                          = 4467
	capVulkanMemoryModel                        = 5345
	capVulkanMemoryModelDeviceScope             = 5346
	capPhysicalStorageBufferAddresses           = 5347
	capCooperativeMatrix                        = 6022
	capAtomicFloat32Add                         = 6033
	capAtomicFloat64Add                         = 6034
)

const (
	classInput                 = 1
	classWorkgroup             = 4
	classFunction              = 7
	classPushConstant          = 9
	classPhysicalStorageBuffer = 5349
)

const (
	decorationSpecID        = 1
	decorationBlock         = 2
	decorationArrayStride   = 6
	decorationBuiltIn       = 11
	decorationAliased       = 20
	decorationNonWritable   = 24
	decorationOffset        = 35
	decorationNoContraction = 42
)

const (
	builtinWorkgroupSize             = 25
	builtinWorkgroupID               = 26
	builtinLocalInvocationID         = 27
	builtinLocalInvocationIndex      = 29
	builtinSubgroupID                = 40
	builtinSubgroupLocalInvocationID = 41
)

const (
	modeLocalSize                = 17
	modeDenormPreserve           = 4459
	modeSignedZeroInfNanPreserve = 4461
	modeRoundingModeRTE          = 4462
	modeMaximallyReconverges     = 6023
)

const (
	scopeDevice    = 1
	scopeWorkgroup = 2
	scopeSubgroup  = 3
)

const (
	semanticsAcquire         = 0x0002
	semanticsRelease         = 0x0004
	semanticsAcquireRelease  = 0x0008
	semanticsUniformMemory   = 0x0040
	semanticsWorkgroupMemory = 0x0100
	semanticsMakeAvailable   = 0x2000
	semanticsMakeVisible     = 0x4000
	semanticsVolatile        = 0x8000
)

const (
	accessAligned           = 0x0002
	accessNonPrivatePointer = 0x0020
)

// An extended instruction is one of GLSL.std.450.
type extended uint32

const (
	glslTrunc       extended = 3
	glslFAbs        extended = 4
	glslFloor       extended = 8
	glslCeil        extended = 9
	glslSin         extended = 13
	glslCos         extended = 14
	glslExp2        extended = 29
	glslLog2        extended = 30
	glslSqrt        extended = 31
	glslInverseSqrt extended = 32
	glslUMin        extended = 38
	glslSMin        extended = 39
	glslUMax        extended = 41
	glslSMax        extended = 42
	glslFma         extended = 50
	glslFindILsb    extended = 73
	glslFindUMsb    extended = 75
)

const (
	magicNumber     = 0x07230203
	version15       = 0x00010500
	modelGLCompute  = 5
	addressPhysical = 5348
	memoryVulkan    = 3
	loopDontUnroll  = 2
)
